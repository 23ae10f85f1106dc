"""A real OpenSSH server on loopback, with keys, configuration and a home of its own.

The `ssh` on the tests' PATH is the system's, held to a configuration in which every name leads to
this server. It reads nothing of the user's or the system's.

| Host | Is |
|---|---|
| `lab` | The server |
| `behind-jump` | The server, by way of `lab` |
| `unknown-key` | The server, under a name for which no host key is known |
| `no-key` | The server, with a key that it does not accept |
| `no-route` | A port of ours on which nothing listens |

The host's `trickbench` hands its pipes to the test's process, which forks the real command from
the fork server. In a test marked `cold_start`, it is the real command.
"""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import fork_server
from tests.support.waiting import wait_for

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
SSH = shutil.which("ssh")

_HAND_OVER = """
import socket, sys
with socket.socket(socket.AF_UNIX) as line:
    line.connect(sys.argv[1])
    socket.send_fds(line, [b"."], [0, 1, 2])
    line.recv(1)
"""
_SERVE = """
import sys
from app.main import main

# The fork server's own streams believe that they are still its files.
sys.stdout, sys.stderr = open(1, "w", closefd=False), open(2, "w", closefd=False)
main()
"""


class Sshd:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home of 'lab' $(touch hacked)"
        """The host's HOME and TRICKBENCH_HOME."""
        self.config = folder / "ssh_config"
        self.program = folder / "host-bin" / "trickbench"
        self._environment = {
            "HOME": str(self.home),
            "TRICKBENCH_HOME": str(self.home),
            "PYTHONPATH": os.pathsep.join(
                filter(None, [fork_server.ROOT, os.environ.get("PYTHONPATH")])
            ),
        }
        # These keep the ports ours while nothing listens on them.
        self._reserved, self._dead_end = socket.socket(), socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self._dead_end.bind(("127.0.0.1", 0))
        self._port = self._reserved.getsockname()[1]
        self._requests = socket.socket(socket.AF_UNIX)
        self._threads = []
        self._process = None

    def start(self):
        self.home.mkdir()
        for name in ("host_key", "user_key", "other_key"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name]
            subprocess.run(command, check=True)
        self._write_configuration()
        self._write_programs()
        self._requests.bind(str(self.folder / "socket"))
        self._requests.listen()
        self._in_thread(self._accept)
        self._listen()

    def cut(self):
        """Ends every connection without a goodbye."""
        for session in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if session.name().startswith("sshd"):
                    session.kill()

    @contextmanager
    def down(self):
        """Cuts every connection, and takes no new ones inside the block."""
        self._stop_listening()
        try:
            yield
        finally:
            self._listen()

    def jobs(self):
        """What the host still holds of runs."""
        return sorted(self.home.glob("runs/from-other-machines/*"))

    def processes(self):
        """All that the host is running, even processes that have left their parents."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("TRICKBENCH_HOME") == str(self.home)
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def stop(self):
        """Fails if a process is left on the host."""
        self._stop_listening()
        try:
            wait_for(lambda: not self.processes(), 15, lambda: f"left: {self.processes()}")
        finally:
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._requests.shutdown(socket.SHUT_RDWR)
            for thread in self._threads:
                thread.join()
            for each in (self._requests, self._reserved, self._dead_end):
                each.close()

    def _listen(self):
        log = self.folder / "sshd.log"
        log.write_text("")
        command = [SSHD, "-D", "-f", self.folder / "sshd_config", "-E", log]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_for(lambda: "Server listening" in log.read_text(), 20, log.read_text)

    def _stop_listening(self):
        self._process.send_signal(signal.SIGSTOP)  # No connection may slip in meanwhile.
        self.cut()
        self._process.kill()
        self._process.wait()

    def _write_configuration(self):
        folder = self.folder
        (folder / "known_hosts").write_text("lab " + (folder / "host_key.pub").read_text())
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self._port}
            HostKey "{folder}/host_key"
            AuthorizedKeysFile "{folder}/user_key.pub"
            AllowUsers {getpass.getuser()}
            AuthenticationMethods publickey
            PermitOpen 127.0.0.1:{self._port}
            PermitUserRC no
            StrictModes no
            UsePAM no
            PidFile none
            SetEnv "HOME={self.home}" "PATH={self.program.parent}:/usr/bin:/bin"
        """)
        self.config.write_text(f"""
            Host behind-jump
                ProxyJump lab
            Host unknown-key
                HostKeyAlias unknown-key
            Host no-route
                Port {self._dead_end.getsockname()[1]}
            Host no-key
                IdentityFile "{folder}/other_key"
            Host * !no-key
                IdentityFile "{folder}/user_key"
            Host *
                HostName 127.0.0.1
                Port {self._port}
                HostKeyAlias lab
                KexAlgorithms curve25519-sha256
                IdentitiesOnly yes
                IdentityAgent none
                UserKnownHostsFile "{folder}/known_hosts"
                GlobalKnownHostsFile /dev/null
        """)

    def _write_programs(self):
        ssh = shlex.join([SSH, "-F", str(self.config)])
        write_script(self.folder / "bin" / "ssh", f'exec {ssh} "$@"')
        if fork_server.enabled:
            command = [sys.executable, "-IS", "-c", _HAND_OVER, str(self.folder / "socket")]
        else:
            variables = [f"{name}={value}" for name, value in self._environment.items()]
            command = ["env", *variables, sys.executable, "-P", "-m", "app.main"]
        # Login scripts often print, and not always whole lines.
        greeting = "echo Welcome to the lab; printf 'Loading modules'; echo Quota low >&2"
        write_script(self.program, f'{greeting}\nexec {shlex.join(command)} "$@"')
        (self.folder / "serve.py").write_text(_SERVE)

    def _in_thread(self, function, *arguments):
        self._threads.append(threading.Thread(target=function, args=arguments, name="sshd"))
        self._threads[-1].start()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._in_thread(self._serve, self._requests.accept()[0])

    def _serve(self, line):
        with line:
            _, pipes, _, _ = socket.recv_fds(line, 1, 3)
            if not pipes:
                return
            for pipe in pipes:  # Or a fork server that starts now would hold them open.
                os.set_inheritable(pipe, False)
            process = subprocess.Popen(
                [sys.executable, str(self.folder / "serve.py"), "serve"],
                stdin=pipes[0],
                stdout=pipes[1],
                stderr=pipes[2],
                cwd=self.home,
                env=os.environ | self._environment,
            )
            for pipe in pipes:
                os.close(pipe)
            process.wait()


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@contextmanager
def running_sshd(folder, monkeypatch):
    if sys.platform != "linux" or SSHD is None or SSH is None:
        pytest.skip("needs Linux with OpenSSH's client and server (Debian's openssh-server)")
    if os.geteuid() == 0:  # For root, sshd insists on the empty folder that its service would make.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    server = Sshd(folder)
    server.start()
    try:
        yield server
    finally:
        server.stop()

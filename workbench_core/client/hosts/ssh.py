"""One `ssh` process that runs `trickbench serve` on a host, and what its failures mean."""

import os
import queue
import shlex
import subprocess
import tempfile
import threading
from contextlib import suppress

from workbench_core.client.hosts.known import check_host_name, check_program
from workbench_core.client.hosts.packets import (
    GREETING,
    VERSION,
    Packet,
    Working,
    read_packet,
    write_packet,
)
from workbench_core.errors import InputError, first_line

_OPTIONS = (
    "BatchMode=yes",  # A prompt would wait for ever where nobody can see it.
    "ConnectTimeout=20",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    # A shared connection is used but never made, or ending ours would end the user's own logins.
    "ControlMaster=no",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RemoteCommand=none",
    "RequestTTY=no",
)
_SSH_FAILED = 255
_NOT_FOUND = (126, 127)
_EXIT_SECONDS = 2


class HostError(InputError):
    """A host cannot be used until the user has mended something."""


class HostUnreachable(HostError):
    """There is no connection to a host, which may come back by itself."""


def ssh_command(host: str, program: str) -> list[str]:
    """The host's shell sees only the quoted path of `trickbench`, and the word `serve`."""
    check_host_name(host)
    check_program(program)
    path = shlex.quote(program or "trickbench")
    if program.startswith("~/"):
        path = "~/" + shlex.quote(program.removeprefix("~/"))
    options = [word for option in _OPTIONS for word in ("-o", option)]
    return ["ssh", *options, "--", host, f"{path} serve"]


class Ssh:
    """A thread talks to the process, so that a caller never hangs on a dead network."""

    def __init__(self, host: str, program: str) -> None:
        self.greeted = False
        """Whether Trickbench has answered on the host."""
        self._host = host
        command = ssh_command(host, program)
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed in close()
        try:
            # In a session of its own it gets no Ctrl-C, and a jump host's ssh cannot prompt.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._stderr.close()
            raise HostError(
                f"Cannot start ssh: {error.strerror}. Install OpenSSH's client, and try again."
            ) from None
        self._calls: queue.SimpleQueue[Packet | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Packet | HostError] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._converse, name="ssh", daemon=True)
        self._thread.start()

    def send(self, call: Packet) -> None:
        self._calls.put(call)

    def receive(self, timeout: float) -> Packet | None:
        """The host's next packet, or None after `timeout`. Raises if the connection has ended."""
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(reply, HostError):
            raise reply
        return reply

    def close(self) -> None:
        """Ends the connection. The host then ends all that it was doing for it, except jobs."""
        self._calls.put(None)
        self._process.terminate()
        self._thread.join(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._stderr.close()

    def _converse(self) -> None:
        calls, replies = self._process.stdin, self._process.stdout
        assert calls is not None and replies is not None
        try:
            self._await_greeting()
            while call := self._calls.get():
                write_packet(calls, call)
                while isinstance(reply := read_packet(replies), Working):
                    self._replies.put(reply)
                self._replies.put(reply)
        except HostError as error:
            self._replies.put(error)
        except (EOFError, OSError):
            self._replies.put(self._cause_of_end())
        except ValueError as error:
            text = (
                f"The answer from {self._host} makes no sense ({first_line(error)}). Check that "
                "its login scripts leave nothing running that prints."
            )
            self._replies.put(HostError(text))
        finally:
            replies.close()
            with suppress(OSError):
                calls.close()

    def _await_greeting(self) -> None:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if GREETING in line:
                version = line.partition(GREETING)[2].strip().decode(errors="replace")
                if version != VERSION:
                    raise HostError(_describe_other_version(self._host, version))
                self.greeted = True
                return
        raise EOFError

    def _cause_of_end(self) -> HostError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        if self.greeted:
            return HostUnreachable(f"The connection to {self._host} was lost. Try again.")
        output = ""
        with suppress(ValueError):  # `close` has closed the file.
            self._stderr.seek(0)
            output = self._stderr.read().decode(errors="replace")
        return explain_failure(self._host, self._process.returncode, output)


def _describe_other_version(host: str, version: str) -> str:
    return (
        f"{host} has Trickbench {version}, and this machine has {VERSION}. Different versions may "
        "train an experiment differently. Install the same version on both."
    )


def explain_failure(host: str, status: int | None, output: str) -> HostError:
    """Why ssh ended before Trickbench answered, from its exit status and its standard error."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    last_line = lines[-1][:300].rstrip(".") if lines else "no reason was given"
    if status in _NOT_FOUND or "trickbench: Command not found" in output:  # The latter is csh's.
        return HostError(
            f"{host} cannot find or start trickbench ({last_line}). Install it there. If it is "
            "installed, log in, run 'command -v trickbench', and give that path here with: "
            f"trickbench hosts add {host} --program PATH"
        )
    if "No such command 'serve'" in output:
        return HostError(_describe_other_version(host, "from before it could be a host"))
    if status != _SSH_FAILED and status is not None and status >= 0:
        return HostError(
            f"Trickbench did not start on {host} ({last_line}). Log in, and run "
            "'trickbench doctor' there."
        )
    if "HOST IDENTIFICATION HAS CHANGED" in output:
        return HostError(
            f"The host key of {host} has changed, so it may be another machine. Ask its "
            f"administrator for the right key. 'ssh {host}' says which entry to replace."
        )
    if "Host key verification failed" in output:
        return HostError(
            f"ssh does not know the host key of {host}. Run 'ssh {host}' once in a terminal, "
            "check the key's fingerprint, and accept it."
        )
    if "Permission denied" in output or "Too many authentication failures" in output:
        return HostError(
            f"{host} accepted none of your keys, and Trickbench never asks for a password. "
            f"Install a key with 'ssh-copy-id {host}', or unlock yours with 'ssh-add'."
        )
    if "Could not resolve hostname" in output:
        return HostUnreachable(
            f"The name {host} leads to no machine. Check its spelling, ssh's configuration, and "
            "your network or VPN."
        )
    return HostUnreachable(
        f"Cannot reach {host} ({last_line}). Check your network or VPN, and that 'ssh {host}' "
        "works."
    )

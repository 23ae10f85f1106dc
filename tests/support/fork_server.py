"""Makes starting a Python process cheap, by forking it from a server that has imported torch.

Importing torch takes seconds, and most tests start workers, services, ranks or commands. After
`install()`, `subprocess.Popen` hands such commands to the server. The result is a real child of
the caller, with its own pipes, environment and folder, so signals and exit statuses work as usual.
Each forked process has a server of its own, for the processes that it starts in turn.

This needs Linux. On other systems, and in tests marked `cold_start`, processes start as usual.
"""

import atexit
import ctypes
import gc
import importlib
import inspect
import os
import pickle
import pkgutil
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import weakref
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import no_syncing

ROOT = str(Path(__file__).parents[2])
FORKED_MODULES = (
    "workbench_core.backend.",
    "workbench_core.client.hosts.server.keeper",
    "workbench_core.studies.runner",
    "torch.distributed.run",
    "submitit.",
    "tests.support.commands",
)
"""`python -m` is forked for these. Scripts are forked too, but `python -c` never is."""

_SERVER_NAME = "fork-server"
_LARGEST_REQUEST = 2**17
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_usual_start = subprocess.Popen._execute_child
_usual_children = psutil.Process.children

enabled = True
_connection = None
_settings_of_the_server = None
_lock = threading.Lock()


@dataclass
class Request:
    command: list[str]
    environment: dict[str, str]
    folder: str
    new_session: bool
    process_group: int


# The side that asks.


def install():
    """From now on, fork what can be forked, and leave the servers out of lists of children."""
    global _settings_of_the_server
    if sys.platform == "linux":
        _settings_of_the_server = _import_time_settings(os.environ)
        subprocess.Popen._execute_child = _start
        psutil.Process.children = _children_without_servers


def _import_time_settings(environment):
    """Variables that are read while importing. With other values, a process must start afresh."""
    paths = set(environment.get("PYTHONPATH", "").split(os.pathsep)) - {"", ROOT}
    return paths, environment.get("CXX")


def _without_flags(command):
    """What follows `python` and its flags."""
    rest = command[1:]
    while rest[:1] in (["-P"], ["-u"]):
        rest = rest[1:]
    return rest


def _can_fork(command, environment):
    if not enabled or command[0] != sys.executable:
        return False
    if _import_time_settings(environment) != _settings_of_the_server:
        return False
    match _without_flags(command):
        case ["-m", module, *_]:
            return module.startswith(FORKED_MODULES)
        case [script, *_]:
            return script.endswith(".py")
    return False


def _start(popen, *arguments):
    """Stands in for the part of `Popen` that forks and executes."""
    given = inspect.signature(_usual_start).bind(popen, *arguments).arguments
    if not isinstance(given["args"], list | tuple):
        return _usual_start(popen, *arguments)
    command = [os.fsdecode(part) for part in given["args"]]
    environment = dict(os.environ if given["env"] is None else given["env"])
    if not _can_fork(command, environment):
        return _usual_start(popen, *arguments)

    folder = os.fspath(Path(given["cwd"] or ".").absolute())
    request = Request(
        command, environment, folder, given["start_new_session"], given["process_group"]
    )
    chosen = given["p2cread"], given["c2pwrite"], given["errwrite"]
    streams = [own if pipe == -1 else pipe for own, pipe in enumerate(chosen)]
    with _lock, _adopting_orphans():
        connection = _connection or _start_server()
        socket.send_fds(connection, [pickle.dumps(request)], streams)
        reply = connection.recv(32)
    assert reply, "The fork server has died. Its error is on standard error."
    popen.pid = int(reply)
    popen._child_created = True
    pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
    popen._close_pipe_fds(*(given[name] for name in pipes))


@contextmanager
def _adopting_orphans():
    """The server orphans each process that it forks, which then becomes a child of this one."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _start_server():
    global _connection
    _connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    program = "from tests.support import fork_server; fork_server.main()"
    # The padding is room for `_show_in_process_list`.
    command = [sys.executable, "-P", "-c", program, " " * 4_000]
    environment = os.environ | {"PYTHONPATH": ROOT, "PADDING": " " * 16_000}
    with theirs:
        standard_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
        os.posix_spawn(sys.executable, command, environment, file_actions=standard_input)
    return _connection


def _children_without_servers(process, recursive=False):
    found = []
    for child in _usual_children(process, recursive):
        with suppress(psutil.NoSuchProcess):
            if child.name() != _SERVER_NAME:
                found.append(child)
    return found


# The server.


def main():
    """Serve the socket on standard input until it closes."""
    _name_this_process(_SERVER_NAME)
    gc.disable()
    _import_everything()
    _skip_torchs_tidying_at_exit()
    no_syncing.install()
    install()
    gc.freeze()  # Collections would otherwise copy all of the server's memory in each process.
    gc.enable()
    _serve(socket.socket(fileno=os.dup(0)))


def _import_everything():
    """Nothing here may start a thread, since a fork would lose it."""
    import workbench_core

    names = ["torch._dynamo", "torch.distributed.launcher.api", "torchvision"]
    names += ["matplotlib.figure", "matplotlib.backends.backend_agg", "scipy.special"]
    for module in pkgutil.walk_packages(workbench_core.__path__, "workbench_core."):
        names.append(module.name)
    programs = (".__main__", ".engine.worker", ".studies.runner", ".keeper")
    programs += (".service.process", ".service.forking")
    seldom_used = (".dali", ".lightning_callback")
    for name in names:
        if not name.endswith((*programs, *seldom_used)):
            with suppress(ModuleNotFoundError):  # The gpu tests run without openpyxl, for one.
                importlib.import_module(name)
    sys.modules.pop("workbench_core.studies.runner", None)  # It will run as `__main__`.


def _skip_torchs_tidying_at_exit():
    """Each process would unregister all of torch's operators, and lay out a table for a log."""
    from torch._dynamo.utils import dump_compile_times

    atexit.unregister(dump_compile_times)
    for finalizer in list(weakref.finalize._registry):
        finalizer.atexit = False


def _serve(connection):
    while True:
        message, streams, _, _ = socket.recv_fds(connection, _LARGEST_REQUEST, 3)
        if not message:
            os._exit(0)
        read_end, write_end = os.pipe()
        go_between = os.fork()
        if go_between == 0:
            go_between = os.getpid()
            if pid := os.fork():
                os.write(write_end, str(pid).encode())
                os._exit(0)
            # Wait to be adopted. A rank takes a later change of parent for its launcher's death.
            while os.getppid() == go_between:
                time.sleep(0.001)
            connection.close()
            os.close(read_end)
            os.close(write_end)
            _become(pickle.loads(message), streams)
        os.waitpid(go_between, 0)
        connection.send(os.read(read_end, 32))
        for descriptor in (read_end, write_end, *streams):
            os.close(descriptor)


# The forked process.


def _become(request, streams):
    """Run the request as a new interpreter would. Never returns."""
    status = 1
    try:
        _fork_own_server(streams)
        _take_on(request, streams)
        _run(request.command)
        status = 0
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            status = exit.code or 0
        else:
            print(exit.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(BaseException):
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _fork_own_server(streams):
    global _connection
    _connection, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        _connection.close()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in streams:  # Or whoever reads them would never see their end.
            os.dup2(nowhere, descriptor)
        _serve(theirs)
    theirs.close()


def _give_forked_services_servers():
    """A study forks its services itself. Each needs a server too, to start its ranks."""
    from workbench_core.backend.service import process

    serve = process.serve

    def serve_beside_a_server():
        _fork_own_server([0, 1, 2])
        serve()

    process.serve = serve_beside_a_server


def _take_on(request, streams):
    import numpy as np
    import torch

    if request.new_session:
        os.setsid()
    elif request.process_group >= 0:
        os.setpgid(0, request.process_group)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request.folder)
    os.environ.clear()
    os.environ.update(request.environment)
    _show_in_process_list(request)

    # What a new interpreter would have set up from its surroundings.
    tempfile.tempdir = None
    np.random.seed()
    torch.default_generator.seed()
    if threads := request.environment.get("OMP_NUM_THREADS"):
        torch.set_num_threads(int(threads))


def _show_in_process_list(request):
    """Overwrite the memory from which `ps` and psutil read the command and the environment."""
    _name_this_process("python")
    fields = Path("/proc/self/stat").read_text().split()
    command_start, command_end, environment_start, environment_end = map(int, fields[47:51])
    variables = [f"{name}={value}" for name, value in request.environment.items()]
    for words, start, end in (
        (request.command, command_start, command_end),
        (variables, environment_start, environment_end),
    ):
        text = os.fsencode("\0".join(words))
        ctypes.memset(start, 0, end - start)
        ctypes.memmove(start, text, min(len(text), end - start - 2))


def _name_this_process(name):
    ctypes.CDLL(None).prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)


def _run(command):
    match _without_flags(command):
        case ["-m", module, *arguments]:
            sys.argv = [module, *arguments]
            if module == "workbench_core.backend.service.forking":
                _give_forked_services_servers()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments]:
            sys.argv = [script, *arguments]
            sys.path.insert(0, str(Path(script).absolute().parent))
            runpy.run_path(str(Path(script).absolute()), run_name="__main__")

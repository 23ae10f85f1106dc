"""Runs the real command line, or any function, in a process of its own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.fork_server import ROOT
from workbench_core.backend.engine.session import Session
from workbench_core.store.commands import send_command


class Call:
    """Calls a module-level function in a new process, whose output is kept in files."""

    def __init__(self, function, *arguments):
        self._folder = tempfile.TemporaryDirectory()
        call, self._out, self._err = (Path(self._folder.name, n) for n in ("call", "out", "err"))
        call.write_bytes(pickle.dumps((function, arguments)))
        paths = [ROOT, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tests.support.commands", call],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            )

    def wait(self, status=0):
        self.process.wait(280)
        self.out, self.err = self._out.read_text("utf-8"), self._err.read_text("utf-8")
        assert self.process.returncode == status, self.err
        assert "Traceback" not in self.err, self.err
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


class Command(Call):
    """`trickbench ARGUMENTS`. No file that it writes can grow past `file_limit` bytes."""

    def __init__(self, arguments, file_limit=None):
        super().__init__(_trickbench, [str(argument) for argument in arguments], file_limit)

    def json(self):
        return json.loads(self.wait().out)


def _trickbench(arguments, file_limit):
    from app.main import main

    if file_limit:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.argv = ["trickbench", *arguments]
    main()


def in_a_process(function, *arguments):
    """Calls a function that may crash or run out of memory in a process of its own."""
    call = Call(function, *arguments)
    try:
        call.wait()
    finally:
        call.kill()


def start_and_stop(path, experiment, step):
    """Single-steps to `step` and stops there, through the run's own commands."""

    def watch(records):
        progress = getattr(records[-1], "value", None)
        if not isinstance(progress, dict) or progress.get("activity") != "paused":
            return
        if progress["step"] >= step:
            send_command(path, "stop")
        for _ in range(step - progress["step"]):
            send_command(path, "step")

    assert Session(path, watch=watch, single_step=True).start(experiment) == "stopped"


if __name__ == "__main__":
    function, arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    function(*arguments)

"""Runs the real command line in a process forked from a server that has imported torch."""

import json
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from workbench_core.backend.engine.session import Session
from workbench_core.store.commands import send_command

_forks = "forkserver" in multiprocessing.get_all_start_methods()
_context = multiprocessing.get_context("forkserver" if _forks else "spawn")
_context.set_forkserver_preload(["torch._dynamo", "tests.support.commands", "workbench_core.cli"])


def _main(arguments, folder, environment, file_limit):
    from app.main import main

    os.environ.clear()
    os.environ.update(environment)
    for number in (1, 2):
        os.dup2(os.open(Path(folder, str(number)), os.O_WRONLY | os.O_CREAT), number)
    if file_limit:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.argv = ["trickbench", *arguments]
    main()


class Command:
    def __init__(self, arguments, file_limit=None):
        self._folder = tempfile.TemporaryDirectory()
        job = ([str(a) for a in arguments], self._folder.name, dict(os.environ), file_limit)
        self.process = _context.Process(target=_main, args=job)
        self.process.start()

    def wait(self, status=0):
        self.process.join(200)
        self.out, self.err = (Path(self._folder.name, n).read_text("utf-8") for n in "12")
        assert self.process.exitcode == status, self.err
        assert "Traceback" not in self.err
        return self

    def json(self):
        return json.loads(self.wait().out)

    def kill(self):
        self.process.kill()
        self.process.join()
        self._folder.cleanup()


def _call(environment, function, *arguments):
    os.environ.update(environment)
    function(*arguments)


def in_a_process(function, *arguments):
    """For what may crash or run out of memory."""
    with ProcessPoolExecutor(1, _context) as pool:
        pool.submit(_call, dict(os.environ), function, *arguments).result()


def start_and_stop(path, experiment, step):
    """Single-steps to `step` and stops there, through the run's own commands."""

    def watch(records):
        progress = getattr(records[-1], "value", None)
        if isinstance(progress, dict) and progress.get("activity") == "paused":
            left = step - progress["step"]
            for command in ["step"] * left or ["stop"]:
                send_command(path, command)

    assert Session(path, watch=watch, single_step=True).start(experiment) == "stopped"

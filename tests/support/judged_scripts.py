"""Tiny scripts without torch, for the tests that judge two commands."""

import shlex
import sys

import psutil

from tests.support.waiting import wait_for

PYTHON = shlex.quote(sys.executable)

_TRAIN = """
import json, os, pathlib, sys, time

arm, seed = sys.argv[1], int(sys.argv[2])
with open("calls", "a") as calls:
    print(arm, seed, file=calls)
if pathlib.Path(f"halt-{arm}-{seed}").exists():
    pathlib.Path("pid.part").write_text(str(os.getpid()))
    pathlib.Path("pid.part").rename("pid")
    time.sleep(100)
print(json.dumps({"accuracy": 0.1}))
print(json.dumps({"accuracy": 0.9 + seed / 1000 - (0.2 if arm == "new" else 0)}))
print("Done.")
"""


class Project:
    """A folder with `train.py`, whose new command scores 20 points below its old one."""

    old = f"{PYTHON} -S train.py old {{seed}}"
    new = f"{PYTHON} -S train.py new {{seed}}"

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.script = folder / "train.py"
        self.script.write_text(_TRAIN)

    @property
    def calls(self):
        """Such as `["old 0", "new 0"]`."""
        calls = self.folder / "calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def halt_at(self, arm, seed):
        (self.folder / f"halt-{arm}-{seed}").touch()

    @property
    def has_halted(self):
        return (self.folder / "pid").exists()

    def release(self):
        """Waits until the halted process has been ended, and lets later ones go through."""
        wait_until_ended(int((self.folder / "pid").read_text()))
        for marker in (self.folder / "pid", *self.folder.glob("halt-*")):
            marker.unlink()


def wait_until_ended(pid):
    def has_ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(has_ended, 20, explain=lambda: f"process {pid} is still running")

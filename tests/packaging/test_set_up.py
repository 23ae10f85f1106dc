"""The README's two scripts, in a clone on a machine that lacks a library.

`sudo`, `apt-get` and `pip` only note how they were called. Trickbench itself is the real one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from workbench_core import open_run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts for Linux")
ROOT = Path(__file__).parents[2]
WITHOUT_EGL = """
import ctypes

load = ctypes.CDLL.__init__


def load_all_but_egl(self, name, *arguments, **options):
    if name == "libEGL.so.1":
        raise OSError(name)
    load(self, name, *arguments, **options)


ctypes.CDLL.__init__ = load_all_but_egl
"""


class Machine:
    def __init__(self, folder):
        self.clone, self.tools, self.log = folder / "a clone", folder / "tools", folder / "log"
        shutil.copytree(ROOT / "packaging", self.clone / "packaging")
        self.log.touch()
        self.write_program(self.tools / "id", "echo 1000")
        self.write_program(self.tools / "sudo", f'echo sudo >> "{self.log}"; "$@"')
        (self.tools / "sitecustomize.py").write_text(WITHOUT_EGL)
        programs = self.clone / ".venv" / "bin"
        for path in (self.tools / "apt-get", programs / "pip", programs / "pytest"):
            self.write_program(path, f'echo {path.name} "$@" >> "{self.log}"')
        self.write_program(programs / "python", f'exec "{sys.executable}" "$@"')
        self.write_program(programs / "trickbench", f'exec "{sys.executable}" -m app.main "$@"')

    @staticmethod
    def write_program(path, line):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)

    def run(self, script, *arguments, typed="", display=""):
        environment = os.environ | {
            "PATH": f"{self.tools}{os.pathsep}{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "PYTHONPATH": f"{self.tools}{os.pathsep}{ROOT}",
            "QT_QPA_PLATFORM": "xcb",
            "DISPLAY": display,
            "WAYLAND_DISPLAY": "",
        }
        command = [self.clone / "packaging" / script, *arguments]
        return subprocess.run(command, input=typed, env=environment, capture_output=True, text=True)

    @property
    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("script", ["start.sh", "test.sh"])
@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_without_a_yes_nothing_is_installed_or_downloaded(machine, script, typed):
    ended = machine.run(script, typed=typed, display=":99")
    assert ended.returncode == 1
    assert "[y/N]" in ended.stdout and "apt-get install libegl1" in ended.stdout
    assert machine.calls == []


@pytest.mark.parametrize(("flags", "typed"), [([], "y\n"), (["--yes"], "")])
def test_a_yes_installs_the_libraries_and_then_the_package_and_runs_the_tests(
    machine, flags, typed
):
    ended = machine.run("test.sh", *flags, "-k", "starter", typed=typed)
    assert ended.returncode == 0, ended.stderr
    programs = [call.split()[0] for call in machine.calls]
    assert programs == ["sudo", "apt-get", "sudo", "apt-get", "pip", "pytest"]
    assert "libegl1" in machine.calls[3].split()
    assert machine.calls[4].endswith("--editable .[dev]")
    assert machine.calls[5] == "pytest -k starter"


def test_root_needs_no_sudo(machine):
    machine.write_program(machine.tools / "id", "echo 0")
    assert machine.run("test.sh").returncode == 0
    assert [call.split()[0] for call in machine.calls] == ["apt-get", "apt-get", "pip", "pytest"]


@pytest.mark.slow
def test_with_no_display_the_starter_trains_in_the_terminal(machine, home):
    ended = machine.run("start.sh", typed="n\n")
    assert ended.returncode == 0, ended.stderr
    assert "no display" in ended.stdout and "trains in this terminal" in ended.stdout
    (path,) = (home / "runs").glob("*.h5")
    assert open_run(path).metrics["val/accuracy"] > 0.87

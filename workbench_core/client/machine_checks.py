"""The doctor's checks of the machine, none of which needs torch."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from workbench_core.client import display
from workbench_core.client.compiler import compiler_name, find_compiler
from workbench_core.errors import InputError, first_line
from workbench_core.locations import user_folder
from workbench_core.site_defaults import site_file
from workbench_core.spec.experiment.files import load_template
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.store.disk import explain_write_error

_ENOUGH_FREE_BYTES = 2**30
_DALI_EXTRAS = {12: "dali", 13: "dali-cuda13"}
"""The extra that installs DALI for each major version of CUDA."""
_TEST_PROGRAM = """#include <Python.h>
#include <omp.h>
int threads() { return omp_get_max_threads(); }
"""


@dataclass(frozen=True)
class Check:
    """The result of one check. `doctor --json` prints a list of these."""

    name: str
    status: Literal["ok", "warning", "failed"]
    """With a warning, Trickbench works, but some part of it does not."""
    detail: str
    fix: str = ""
    """What the user should do, unless the status is `ok`."""


@dataclass(frozen=True)
class Driver:
    """The installed NVIDIA driver."""

    version: str
    cuda: tuple[int, int]
    """The newest CUDA version that it supports."""


def nvidia_driver() -> Driver | None:
    """Asks NVML for the driver. Returns None if there is none."""
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            cuda = pynvml.nvmlSystemGetCudaDriverVersion()
            return Driver(pynvml.nvmlSystemGetDriverVersion(), (cuda // 1000, cuda % 1000 // 10))
        finally:
            pynvml.nvmlShutdown()
    return None


def check_driver(driver: Driver | None, build: str | None, usable: list[str]) -> Check:
    """`build` is torch's CUDA version, and `usable` the GPUs that it can train on."""
    if driver is None and build is None:
        return Check("GPU driver", "ok", "There is no NVIDIA driver, and this torch needs none.")
    if driver is None:
        detail = f"Torch is built for CUDA {build}, but no NVIDIA driver answers: runs use the CPU."
        fix = "If this machine has an NVIDIA GPU, install its driver and restart."
        return Check("GPU driver", "warning", detail, fix)
    found = f"Driver {driver.version} runs CUDA up to {driver.cuda[0]}.{driver.cuda[1]}"
    if build is None:
        fix = "Install the CUDA flavour of Trickbench, or a CUDA build of torch from pytorch.org."
        return Check("GPU driver", "warning", f"{found}, but this torch is for the CPU only.", fix)
    found += f", and torch is built for {build}"
    if usable:
        return Check("GPU driver", "ok", f"{found}: {', '.join(usable)}.")
    major = int(build.split(".")[0])
    if driver.cuda[0] < major:
        fix = f"Upgrade to a driver for CUDA {major}, or install a torch for CUDA {driver.cuda[0]}."
        return Check("GPU driver", "failed", f"{found}, so it cannot use the GPU.", fix)
    fix = "Check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists a GPU for this user."
    return Check("GPU driver", "warning", f"{found}, but it sees no GPU.", fix)


def installed_dali() -> list[int]:
    """The major CUDA version of each build of DALI that is installed."""
    found = []
    for cuda in _DALI_EXTRAS:
        with suppress(metadata.PackageNotFoundError):
            metadata.version(f"nvidia-dali-cuda{cuda}0")
            found.append(cuda)
    return found


def check_dali_build(installed: list[int], build: str | None, usable: list[str]) -> Check | None:
    """A warning if DALI's builds do not suit torch's `build` and its `usable` GPUs."""
    wanted = int(build.split(".")[0]) if build and usable else None
    if len(installed) > 1:
        detail = "Two builds of DALI are installed, and they overwrite each other's files."
    elif installed and wanted in _DALI_EXTRAS and installed != [wanted]:
        detail = (
            f"DALI is built for CUDA {installed[0]} and torch for {build}, so DALI may not find "
            "its libraries on the GPU."
        )
    else:
        return None
    packages = " and ".join(f"nvidia-dali-cuda{cuda}0" for cuda in installed)
    extra = _DALI_EXTRAS.get(wanted or 0, "dali")
    fix = f"Uninstall {packages}, then install Trickbench with its '{extra}' extra."
    return Check("DALI", "warning", detail, fix)


def check_compiler() -> Check:
    """Builds a small program with what `torch.compile` needs: Python's headers and OpenMP."""
    fix = {
        "win32": "Install Visual Studio's C++ build tools, and start from their prompt.",
        "darwin": "Run: xcode-select --install",
    }.get(sys.platform, "On Debian or Ubuntu: sudo apt install g++ python3-dev. Or set CXX.")
    compiler = find_compiler()
    if compiler is None:
        detail = f"There is no '{compiler_name()}', so the compile trick runs eagerly on the CPU."
        return Check("compiler", "warning", detail, fix)
    if sys.platform != "linux":  # Elsewhere, torch has ways of its own to find OpenMP.
        return Check("compiler", "ok", f"Found {compiler}.")
    torch_version = tuple(map(int, metadata.version("torch").split(".")[:2]))
    if " " in sys.prefix and torch_version < (2, 14):
        detail = "Before 2.14, torch cannot compile from a folder with a space in its path."
        return Check("compiler", "warning", detail, "Install Trickbench in another folder.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.cpp").write_text(_TEST_PROGRAM)
        flags = ["-shared", "-fPIC", "-fopenmp", f"-I{sysconfig.get_path('include')}"]
        try:
            subprocess.run(
                [compiler, *flags, "a.cpp"],
                cwd=folder,
                capture_output=True,
                check=True,
                timeout=120,
            )
        except (OSError, subprocess.SubprocessError) as error:
            output = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
            reason = output.partition("\n")[0] or first_line(error)
            detail = f"{compiler} cannot build a test program: {reason}"
            return Check("compiler", "warning", detail, fix)
    return Check("compiler", "ok", f"{compiler} builds with Python's headers and OpenMP.")


def check_qt() -> Check:
    if missing := display.missing_libraries():
        return Check(
            "Qt's libraries",
            "warning",
            "Some are missing, so no window can open.",
            display.how_to_install(missing),
        )
    return Check("Qt's libraries", "ok", "All of them are installed.")


def check_display() -> Check:
    if display.has_display():
        return Check("display", "ok", "A window can open on it.")
    return Check("display", "warning", display.NO_DISPLAY, display.WITHOUT_A_DISPLAY)


def check_shared_memory(folder: Path = Path("/dev/shm")) -> Check:
    if sys.platform != "linux":
        return Check("shared memory", "ok", "This system sets no separate limit.")
    fix = (
        "In a container, pass --shm-size=8g; otherwise: sudo mount -o remount,size=8G /dev/shm. "
        "Or use the 'fast' loader, which needs none."
    )
    if problem := _write_problem(folder):
        return Check("shared memory", "warning", problem, fix)
    why = "DataLoader's workers pass batches through it."
    return _check_free_space("shared memory", folder, why, fix)


def check_folder(kind: str) -> Check:
    """Checks that the user's `runs` or `cache` folder can be written."""
    folder = user_folder(kind)
    if problem := _write_problem(folder, create=True):
        fix = f"Set TRICKBENCH_HOME to a folder of yours, or {kind} in {site_file()}."
        return Check(f"{kind} folder", "failed", problem, fix)
    return Check(f"{kind} folder", "ok", f"{folder} can be written.")


def check_disk() -> Check:
    folder = user_folder("runs")
    existing = next(path for path in (folder, *folder.parents) if path.is_dir())
    fix = f"Move old runs to the trash and empty it, or delete the cache, {user_folder('cache')}."
    return _check_free_space("free disk", existing, "A run stops when its disk is full.", fix)


def check_site() -> Check:
    """Checks the site's defaults file, by using each thing that it can set."""
    try:
        load_template("starter")
        user_folder("runs")
        user_folder("cache")
    except InputError as error:
        return Check("site defaults", "failed", str(error))
    path = site_file()
    if path.exists():
        return Check("site defaults", "ok", f"They were read from {path}.")
    return Check("site defaults", "ok", f"There are none, since {path} does not exist.")


def _check_free_space(name: str, folder: Path, why_it_matters: str, fix: str) -> Check:
    free = shutil.disk_usage(folder).free
    detail = f"{describe_bytes(free)} is free in {folder}."
    if free >= _ENOUGH_FREE_BYTES:
        return Check(name, "ok", detail)
    return Check(name, "warning", f"Only {detail} {why_it_matters}", fix)


def _write_problem(folder: Path, create: bool = False) -> str | None:
    """Why no file can be written in the folder, or None if one can."""
    try:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        return explain_write_error(error, folder)
    return None

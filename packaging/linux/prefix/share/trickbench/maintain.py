"""Puts an installation on the desktop, and takes it away again.

Only files on the installer's own lists are deleted, so runs and site defaults stay.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
PREFIX = HERE.parent.parent
LAUNCHER = PREFIX / "bin" / "trickbench"
MENU = HERE / "menu.txt"
"""Holds the folder that the menu entry went below, or "none". It outlives an upgrade."""
PACKAGES = HERE / "packages.txt"
"""Tells the installer's packages from any that an admin adds."""
PLACES = {
    "trickbench.desktop": "applications",
    "trickbench.svg": "icons/hicolor/scalable/apps",
    "trickbench.xml": "mime/packages",
}
LEFT_BY_THE_INSTALLER = (
    "_conda",
    "LICENSE.txt",
    "share/trickbench/menu.txt",
    ".nonadmin",
    ".installer.info",
    ".constructor-build.info",
    "conda-meta/history",
    "conda-meta/initial-state.explicit.txt",
    "conda-meta/created_at",
)
MADE_BY_PACKAGES = ("var/cache/fontconfig/*", "lib/gdk-pixbuf-2.0/*/loaders.cache")


def escape_spaces() -> None:
    """The compiler's specs name the prefix, and would take a space in it for a separator."""
    for specs in PREFIX.glob("lib/gcc/*/*/*specs"):
        text = specs.read_text("utf-8")
        specs.write_text(text.replace(str(PREFIX), str(PREFIX).replace(" ", "\\ ")), "utf-8")


def register() -> None:
    usual = Path("/usr/local") if os.geteuid() == 0 else Path.home() / ".local"
    earlier = MENU.read_text("utf-8") if MENU.exists() else ""
    chosen = os.environ.get("TRICKBENCH_MENU") or earlier or str(usual)
    local = Path(chosen).absolute()
    MENU.write_text("none" if chosen == "none" else str(local), "utf-8")
    if chosen == "none":
        return
    share = local / "share"
    try:
        for name, place in PLACES.items():
            text = (HERE / name).read_text("utf-8").replace("Exec=trickbench", exec_line())
            (share / place).mkdir(parents=True, exist_ok=True)
            (share / place / name).write_text(text, "utf-8")
        refresh(share)
        (local / "bin").mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # Another program of that name keeps it.
            (local / "bin" / "trickbench").symlink_to(LAUNCHER)
    except OSError as error:
        print(f"No menu entry was made ({error}). Start it as {LAUNCHER}", file=sys.stderr)


def exec_line() -> str:
    """Quoted as an argument, and then escaped as a value, as the desktop entry format asks."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", str(LAUNCHER))
    return 'Exec="{}"'.format(quoted.replace("\\", "\\\\").replace("%", "%%"))


def refresh(share: Path) -> None:
    for tool, folder in (
        ("update-mime-database", "mime"),
        ("update-desktop-database", "applications"),
    ):
        if found := shutil.which(tool, path=f"{os.defpath}:{PREFIX / 'bin'}"):
            subprocess.run([found, share / folder], capture_output=True, check=False)


def unregister() -> None:
    """Unless another installation has taken the entry over."""
    with suppress(FileNotFoundError):
        local = HERE / MENU.read_text("utf-8")
        share, link = local / "share", local / "bin" / "trickbench"
        if link.is_symlink() and link.resolve() == LAUNCHER:
            link.unlink()
        if exec_line() in (share / "applications" / "trickbench.desktop").read_text("utf-8"):
            for name, place in PLACES.items():
                (share / place / name).unlink(missing_ok=True)
            refresh(share)


def installed_files() -> list[Path]:
    ours = PACKAGES.read_text("utf-8").split()
    records = [r for r in PREFIX.glob("conda-meta/*.json") if r.name.rsplit("-", 2)[0] in ours]
    files = [PREFIX / name for each in records for name in json.loads(each.read_bytes())["files"]]
    sources = {file.parent for file in files if file.suffix == ".py"}
    compiled = [each for folder in sources for each in folder.glob("__pycache__/*.pyc")]
    made = [each for pattern in MADE_BY_PACKAGES for each in PREFIX.glob(pattern)]
    return [*files, *compiled, *made, *records]


def delete(files: Iterable[Path]) -> None:
    folders = set()
    for file in files:
        if file.is_symlink() or file.is_file():
            file.unlink()
        folders.update(each for each in file.parents if each.is_relative_to(PREFIX))
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It holds something that is not ours.
            folder.rmdir()


def users() -> set[str]:
    """The ids of other processes that run this installation's Python."""
    found = set()
    for line in Path("/proc").glob("[0-9]*/cmdline"):  # Unlike exe, anyone may read it.
        with suppress(OSError):
            if line.read_bytes().startswith(bytes(PREFIX / "bin" / "python")):
                found.add(line.parent.name)
    return found - {str(os.getpid())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("register", "make-way", "remove"))
    action = parser.parse_args().action
    if action == "register":
        escape_spaces()
        register()
        return
    if not os.access(PREFIX / "conda-meta", os.W_OK):
        sys.exit(f"{PREFIX} is not yours to change. Run this as the user who installed it.")
    if running := users():
        sys.exit(
            f"Trickbench is in use (processes {', '.join(sorted(running))}). Close it, and "
            "try again."
        )
    unregister()
    delete(installed_files())
    if action == "remove":
        delete(PREFIX / name for name in LEFT_BY_THE_INSTALLER)
        print("Trickbench is removed. Everyone's runs and settings are where they were.")
        if PREFIX.exists():
            print(f"{PREFIX} still holds files that it did not install.")


if __name__ == "__main__":
    main()

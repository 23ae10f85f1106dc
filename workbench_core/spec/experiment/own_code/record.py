"""What a run records of the user's code: the text of the files, and the state of their git tree."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from workbench_core.spec.experiment.own_code.copies import text_of
from workbench_core.spec.experiment.own_code.modules import is_file, is_library

_GIT_SECONDS = 10
_INSTALLED = f"{os.sep}site-packages{os.sep}"


class GitState(TypedDict):
    """The repository that holds a run's code, as it was when the run began."""

    folder: str
    commit: str
    clean: bool
    """False if a tracked file had uncommitted changes, or if the run imported an untracked one."""


class CodeFacts(TypedDict):
    """The facts of a run that describe its code."""

    files: dict[str, str]
    """The text of each file, by its path."""
    git: NotRequired[GitState]


class EarlierCode(CodeFacts):
    """The code that a run trained with before it was resumed with edited files."""

    until_step: int


def code_facts(sources: Mapping[Path, bytes]) -> CodeFacts:
    """The facts for these files. The first one that lies in a git repository decides `git`."""
    facts: CodeFacts = {"files": {str(file): text_of(source) for file, source in sources.items()}}
    if git := git_state(sources):
        facts["git"] = git
    return facts


def process_sources() -> dict[Path, bytes]:
    """Every file of the user's that this process has imported, with the main script first."""
    sources = {}
    for module in (sys.modules.get("__main__"), *list(sys.modules.values())):
        # `getattr` would wake the modules that libraries load lazily.
        name = getattr(module, "__dict__", {}).get("__file__")
        # Making a path of each of some thousand installed modules would take a tenth of a second.
        if isinstance(name, str) and name.endswith(".py") and _INSTALLED not in name:
            file = Path(name)
            # Some of torch's modules give a bare file name, which is not in the current folder.
            if file.is_absolute() and not is_library(file) and is_file(file):
                sources[file] = file.read_bytes()
    return sources


def git_state(files: Iterable[Path]) -> GitState | None:
    """None if no file is in a repository that has a commit, or if git is not installed."""
    files = list(files)
    tops = (top for file in files for top in file.parents if (top / ".git").exists())
    top = next(tops, None)
    if top is None or shutil.which("git") is None:
        return None
    try:
        commit = _git(top, "rev-parse", "HEAD").strip()
        changes = _git(top, "status", "--porcelain", "--untracked-files=no")
        own_files = [str(file.relative_to(top)) for file in files if file.is_relative_to(top)]
        untracked = _git(top, "ls-files", "--others", "--", *own_files)
    except (subprocess.SubprocessError, OSError):
        return None
    return {"folder": str(top), "commit": commit, "clean": not changes and not untracked}


def _git(folder: Path, *arguments: str) -> str:
    # These options keep git from locking the user's index, and from starting a file monitor.
    options = ["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]
    return subprocess.run(
        ["git", *options, "-C", str(folder), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_GIT_SECONDS,
    ).stdout.decode(errors="replace")


def describe_code(files: Collection[str], git: GitState | None) -> str:
    """What a run stores, as in "3 Python files, from git commit 1a2b3c4d5e6f (clean)"."""
    text = "1 Python file" if len(files) == 1 else f"{len(files):,} Python files"
    if git is None:
        return text
    state = "clean" if git["clean"] else "with uncommitted changes"
    return f"{text}, from git commit {git['commit'][:12]} ({state})"

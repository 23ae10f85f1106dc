"""Finds the C++ compiler that `torch.compile` needs on a CPU."""

import os
import shutil
import sys
from pathlib import Path


def compiler_name() -> str:
    """The value of `CXX`, or else the platform's usual compiler."""
    usual = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
    return os.environ.get("CXX", usual)


def find_compiler() -> str | None:
    """The compiler's path, or None if there is none.

    The installer's compiler comes first. It matches the installed libraries, and is not on `PATH`.
    """
    name = compiler_name()
    return shutil.which(name, path=Path(sys.prefix, "bin")) or shutil.which(name)

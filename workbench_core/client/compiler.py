"""Finds the C++ compiler that `torch.compile` needs on a CPU."""

import os
import shutil
import sys
from pathlib import Path


def compiler_name() -> str:
    usual = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
    return os.environ.get("CXX", usual)


def find_compiler() -> str | None:
    """The installer's own comes first: it matches the libraries, and is on nobody's path."""
    return shutil.which(compiler_name(), path=Path(sys.prefix, "bin")) or shutil.which(
        compiler_name()
    )

"""Lowers the priority of a background process, so that the window stays responsive."""

import os
import sys
from contextlib import suppress

import psutil


def lower_priority() -> None:
    """Call this before importing NumPy or torch, whose threads keep their first priority."""
    with suppress(psutil.Error):
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(10)

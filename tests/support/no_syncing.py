"""Spares the tests the wait for the disk, which is a large part of a small run.

`fsync` guards only against a power cut. What a killed process has written is read back without it.
`test_disk_syncs.py` checks that the product does call it.
"""

import os


def install():
    os.fsync = os.fstat  # This too fails for a descriptor that is closed.

"""Lets the ranks meet without libuv, which torch's builds for Windows lack.

`USE_LIBUV=0` is meant for this, but torch's launcher ignores it, and so do the ranks that join
the launcher's store (pytorch 178600). Run as a module, this is that launcher without libuv.
"""

import os
import sys
from functools import partialmethod

from torch import distributed


def _is_unwanted() -> bool:
    return os.environ.get("USE_LIBUV", "0" if sys.platform == "win32" else "1") != "1"


def launcher_module() -> str:
    """The module to run for `torchrun`."""
    return __name__ if _is_unwanted() else "torch.distributed.run"


def avoid_libuv_if_unwanted() -> None:
    """Changes the default of every `TCPStore` that this process makes."""
    if _is_unwanted():
        store = distributed.TCPStore
        store.__init__ = partialmethod(store.__init__, use_libuv=False)  # type: ignore[method-assign,assignment]


if __name__ == "__main__":
    from torch.distributed import run

    avoid_libuv_if_unwanted()
    run.main()

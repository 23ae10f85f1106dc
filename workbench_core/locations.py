"""Where bundled resources and the user's own files live."""

import getpass
import os
from pathlib import Path
from string import Template

from workbench_core.errors import InputError
from workbench_core.site_defaults import site_defaults, site_file

PACKAGE = Path(__file__).resolve().parent
"""The folder of `workbench_core`."""

WATCH_OUT_VARIABLE = "TRICKBENCH_WATCH_OUT"
"""If this variable is set, `tb.watch` writes to that path in place of its `out`."""


def resource(*parts: str) -> Path:
    """A bundled file. `resources/` lies inside this package once installed, else beside it."""
    installed = PACKAGE / "resources"
    folder = installed if installed.is_dir() else PACKAGE.parent / "resources"
    return folder.joinpath(*parts)


def user_folder(kind: str) -> Path:
    """The user's `runs`, `config` or `cache` folder. `TRICKBENCH_HOME` moves all three."""
    if home := os.environ.get("TRICKBENCH_HOME"):
        return Path(home).expanduser().absolute() / kind
    if chosen := getattr(site_defaults(), kind, ""):
        return _expanded(chosen)
    import platformdirs

    folders = platformdirs.PlatformDirs("trickbench", appauthor=False)
    return {
        "runs": folders.user_data_path / "runs",
        "config": folders.user_config_path,
        "cache": folders.user_cache_path,
    }[kind]


def _expanded(folder: str) -> Path:
    """Fills in `~` and variables. An unknown one is refused, or all users would share a folder."""
    try:
        text = Template(folder).substitute({"USER": getpass.getuser(), **os.environ})
        return Path(text).expanduser().absolute()
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{site_file()}: cannot fill in {error} of '{folder}'. Fix the file."
        ) from None

"""Where bundled resources and the user's own files live."""

import os
from pathlib import Path


def resource(*parts: str) -> Path:
    """A bundled file. `resources/` lies beside this package, in a checkout and installed."""
    return Path(__file__).resolve().parent.parent.joinpath("resources", *parts)


def user_folder(kind: str) -> Path:
    """The user's `runs`, `config` or `cache` folder. `TRICKBENCH_HOME` moves all three."""
    if home := os.environ.get("TRICKBENCH_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    folders = platformdirs.PlatformDirs("trickbench", appauthor=False)
    return {
        "runs": folders.user_data_path / "runs",
        "config": folders.user_config_path,
        "cache": folders.user_cache_path,
    }[kind]

"""Wraps Trickbench and the wheels as one conda package, in a channel of its own.

Constructor then installs them like all the rest, and no pip runs on the user's machine.
"""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from conda_package_handling.api import create
from contents import HERE, Contents, run

_ICON = HERE.parent / "resources" / "icons" / "trickbench.svg"
_DRAW_ICONS = """
import sys
from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader
reader = QImageReader(sys.argv[1])
reader.setScaledSize(QSize(512, 512))
reader.read().save(sys.argv[2] + ".png")
for ending in (".ico", ".icns"):
    Image.open(sys.argv[2] + ".png").save(sys.argv[2] + ending)
"""


def make_channel(contents: Contents, version: str, notices: str, work: Path) -> Path:
    stage, channel = work / "package", work / "channel"
    _add_own_files(contents, notices, stage)
    # As "noarch", conda puts site-packages in its place, compiles it and makes the commands.
    record: dict[str, Any] = {
        "name": "trickbench",
        "version": version,
        "build": contents.flavour,
        "build_number": 0,
        "subdir": contents.platform,
        "noarch": "python",
        "depends": ["python"],
        "license": "MIT",
    }
    commands = []
    if contents.system != "linux":  # Linux has a launcher of its own, in linux/prefix/bin.
        commands.append("trickbench = app.main:main")
    if (stage / "site-packages" / "torch").exists():
        commands.append("torchrun = torch.distributed.run:main")
    paths = [_described(file, stage) for file in _files(stage)]
    _write(stage / "info/paths.json", {"paths": paths, "paths_version": 1})
    _write(stage / "info/index.json", record)
    link = {"noarch": {"type": "python", "entry_points": commands}, "package_metadata_version": 1}
    _write(stage / "info/link.json", link)
    (stage / "info/files").write_text("".join(f"{each['_path']}\n" for each in paths), "utf-8")
    archive = channel / contents.platform / f"trickbench-{version}-{contents.flavour}.conda"
    archive.parent.mkdir(parents=True)
    names = [file.relative_to(stage).as_posix() for file in _files(stage)]
    create(
        str(stage),
        names,
        archive.name,
        str(archive.parent),
        compression_level=9,
        compression_threads=-1,
    )
    record |= {
        "md5": _digest(archive, "md5"),
        "sha256": _digest(archive),
        "size": archive.stat().st_size,
    }
    _write(
        archive.with_name("repodata.json"),
        {"packages": {}, "packages.conda": {archive.name: record}},
    )
    _write(channel / "noarch/repodata.json", {"packages": {}})
    # The cache may hold an earlier build, which has the same name but other content.
    for earlier in (contents.cache / contents.platform).glob("trickbench-*"):
        if earlier.is_dir():
            shutil.rmtree(earlier)
        else:
            earlier.unlink()
    return channel


def _add_own_files(contents: Contents, notices: str, stage: Path) -> None:
    share, menu = stage / "share" / "trickbench", stage / "Menu"
    for folder in (share, menu, stage / "etc"):
        folder.mkdir(parents=True)
    (share / "licences.txt").write_text(notices, "utf-8")
    names = [spec.partition("=")[0] for spec in contents.conda_specs()]
    (share / "packages.txt").write_text("\n".join([*names, "trickbench"]))
    shutil.copy(HERE / "trickbench.example.toml", stage / "etc")
    run(contents.python, "-c", _DRAW_ICONS, _ICON, menu / "trickbench")
    if contents.system == "linux":
        shutil.copytree(
            HERE / "linux" / "prefix",
            stage,
            dirs_exist_ok=True,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        shutil.copy(_ICON, share)
    else:
        shutil.copy(HERE / "menu.json", menu / "trickbench.json")


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _described(file: Path, stage: Path) -> dict[str, Any]:
    return {
        "_path": file.relative_to(stage).as_posix(),
        "path_type": "hardlink",
        "sha256": _digest(file),
        "size_in_bytes": file.stat().st_size,
    }


def _digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), "utf-8")

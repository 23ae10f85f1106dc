"""The script that registers and removes an installation, on a prefix of a few files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the Linux installer")
SOURCE = Path(__file__).parents[2] / "packaging" / "linux" / "prefix"


def install(prefix):
    shutil.copytree(
        SOURCE, prefix, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    (prefix / "share" / "trickbench" / "trickbench.svg").write_text("<svg/>")
    (prefix / "share" / "trickbench" / "packages.txt").write_text("trickbench")
    files = [
        str(path.relative_to(prefix))
        for path in prefix.rglob("*")
        if path.is_file() and path.name != "menu.txt"
    ]
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta" / "trickbench-1-cpu.json").write_text(json.dumps({"files": files}))
    maintain(prefix, "register")
    return prefix


def maintain(prefix, action):
    script = prefix / "share" / "trickbench" / "maintain.py"
    subprocess.run([sys.executable, "-I", "-B", script, action], check=True)


@pytest.fixture(autouse=True)
def local(tmp_path, monkeypatch):
    monkeypatch.setenv("TRICKBENCH_MENU", str(tmp_path / "local"))
    return tmp_path / "local"


def test_removing_leaves_exactly_what_others_put_in_the_prefix(tmp_path, local):
    prefix = install(tmp_path / "opt")
    assert (local / "bin" / "trickbench").resolve() == prefix / "bin" / "trickbench"
    theirs = [prefix / n for n in ("bin/mine", "conda-meta/mine-1-0.json", "share/trickbench/a.h5")]
    for path in theirs:
        path.write_text('{"files": ["bin/mine"]}')
    maintain(prefix, "remove")
    assert sorted(path for path in prefix.rglob("*") if path.is_file()) == theirs
    assert not list(local.rglob("trickbench*"))


def test_the_menu_entry_quotes_any_prefix_and_belongs_to_the_latest_installation(tmp_path, local):
    first, _ = install(tmp_path / "first"), install(tmp_path / "100% $x")
    maintain(first, "remove")
    entry = (local / "share" / "applications" / "trickbench.desktop").read_text()
    assert f'Exec="{tmp_path}/100%% \\\\$x/bin/trickbench" gui %f' in entry and not first.exists()


def test_an_upgrade_keeps_the_place_of_the_menu_entry(tmp_path, local, monkeypatch):
    maintain(install(tmp_path / "opt"), "make-way")
    assert not list(local.rglob("trickbench*"))
    monkeypatch.setenv("TRICKBENCH_MENU", "")
    install(tmp_path / "opt")
    assert (local / "share" / "applications" / "trickbench.desktop").exists()

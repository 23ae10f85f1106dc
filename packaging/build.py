"""Builds the installer for this system with conda's constructor. Run it through build.sh."""

import argparse
import json
import runpy
import shutil
import sys
from pathlib import Path

from conda.base.context import context
from contents import Contents, run
from licences import licence_notices
from own_package import make_channel

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


def constructor_recipe(
    contents: Contents, version: str, channel: Path, work: Path
) -> dict[str, object]:
    """Returns the contents of construct.yaml, which tells conda's constructor what to build."""
    scripts = {name: str(HERE / "linux" / f"{name}.sh") for name in ("pre_install", "post_install")}
    return {
        "name": "Trickbench",
        "version": version,
        "company": "Trickbench",
        "installer_filename": installer_name(contents, version),
        "channels": [channel.as_uri(), "conda-forge"],
        "channels_remap": [{"src": channel.as_uri(), "dest": "file:///trickbench"}],
        "specs": [*contents.conda_specs(), f"trickbench={version}"],
        "license_file": str(ROOT / "LICENSE"),
        "default_prefix": "$HOME/trickbench",
        "check_path_spaces": False,
        "register_envs": False,
        "register_python": False,
        "keep_pkgs": False,
        "conclusion_text": "Trickbench is installed. 'trickbench doctor' checks this machine.",
        "build_outputs": [{"hash": {"algorithm": "sha256"}}],
        **{
            "linux": {"installer_type": "sh", "menu_packages": [], **scripts},
            "osx": {"installer_type": "pkg", "menu_packages": ["trickbench"]},
            "win": {
                "installer_type": "exe",
                "menu_packages": ["trickbench"],
                "icon_image": str(work / "package" / "Menu" / "trickbench.ico"),
            },
        }[contents.system],
    }


def installer_name(contents: Contents, version: str) -> str:
    ending = {"linux": "sh", "osx": "pkg", "win": "exe"}[contents.system]
    return f"trickbench-{version}-{contents.flavour}-{contents.platform}.{ending}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="build.sh", description=__doc__)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("flavour", choices=("cpu", "cuda"))
    parser.add_argument("--pin", action="store_true", help="Solve recipe.toml afresh, into pins/.")
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    arguments = parser.parse_args()
    cache, out = arguments.work.resolve() / "cache", arguments.out.resolve()
    work = arguments.work.resolve() / arguments.flavour
    shutil.rmtree(work, ignore_errors=True)
    contents = Contents(context.subdir, arguments.flavour, work / "environment", cache)
    contents.prepare(afresh=arguments.pin)
    version = runpy.run_path(str(ROOT / "workbench_core" / "version.py"))["__version__"]
    libraries = work / "package" / "site-packages"
    contents.install_wheels(libraries, ROOT)
    notices = licence_notices(contents.environment, libraries)
    channel = make_channel(contents, version, notices, work)
    recipe = constructor_recipe(contents, version, channel, work)
    (work / "construct.yaml").write_text(json.dumps(recipe))  # JSON is valid YAML.
    run(sys.executable, "-m", "constructor", work, "--output-dir", out, "--cache-dir", cache)
    installer = out / installer_name(contents, version)
    installer.with_suffix(".licences.txt").write_text(notices, "utf-8")
    shutil.rmtree(work)
    print(f"Built {installer}: {installer.stat().st_size / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()

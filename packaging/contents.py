"""Settles which conda packages and wheels an installer holds, and fetches them."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


def run(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | variables)


@dataclass(frozen=True)
class Contents:
    """The packages of one installer: one platform and one flavour."""

    platform: str
    flavour: str
    environment: Path
    """The folder where the conda packages are installed. Its Python chooses the wheels."""
    cache: Path

    @property
    def system(self) -> str:
        return self.platform.partition("-")[0]

    @property
    def python(self) -> Path:
        return self.environment / ("python.exe" if self.system == "win" else "bin/python")

    def conda_specs(self) -> list[str]:
        return self._pins("conda").read_text().split()

    def prepare(self, afresh: bool) -> None:
        """Installs the conda packages. It writes new pins if asked to, or if there are none."""
        afresh = afresh or not self._pins("wheels").exists()
        if self.system == "osx" and self.flavour == "cuda":
            sys.exit("macOS has no CUDA. The cpu flavour trains on Apple's GPUs.")
        run(
            Path(sys.prefix, "standalone_conda", "conda.exe"),
            *("create", "--quiet", "--yes", "--prefix", self.environment),
            *("--override-channels", "--channel", "conda-forge"),
            *(self._wanted("conda") if afresh else self.conda_specs()),
            CONDA_PKGS_DIRS=str(self.cache / self.platform),  # Where constructor looks.
            CONDA_REGISTER_ENVS="false",
            CONDA_OVERRIDE_CUDA="13.0" if self.flavour == "cuda" else "",
        )
        if afresh:
            self._pin()

    def install_wheels(self, target: Path, project: Path) -> None:
        wheels = ("--requirement", self._pins("wheels"), project)
        self._pip("install", "--no-deps", "--no-compile", "--target", target, *wheels)
        # The scripts and these notes hold paths of the machine that builds the installer.
        shutil.rmtree(target / "bin", ignore_errors=True)
        for note in target.glob("*.dist-info/direct_url.json"):
            note.unlink()

    def _pin(self) -> None:
        records = (json.loads(p.read_bytes()) for p in self.environment.glob("conda-meta/*.json"))
        self._write("conda", ["{name}={version}={build}".format(**each) for each in records])
        report = self.environment / "report.json"
        self._pip("install", "--dry-run", "--report", report, *self._wanted("wheels"))
        chosen = (each["metadata"] for each in json.loads(report.read_bytes())["install"])
        self._write("wheels", ["{name}=={version}".format(**each) for each in chosen])

    def _pip(self, command: str, *arguments: object) -> None:
        quietly = ("--quiet", "--quiet", "--only-binary", ":all:")
        run(self.python, "-s", "-m", "pip", command, *quietly, *arguments)

    def _wanted(self, kind: str) -> list[str]:
        recipe = tomllib.loads((HERE / "recipe.toml").read_text())
        words = {"all", self.system, self.flavour}
        tables = (table for name, table in recipe.items() if set(name.split("-")) <= words)
        return [spec for table in tables for spec in table.get(kind, ())]

    def _pins(self, kind: str) -> Path:
        return HERE / "pins" / f"{self.platform}-{self.flavour}-{kind}.txt"

    def _write(self, kind: str, lines: list[str]) -> None:
        self._pins(kind).parent.mkdir(exist_ok=True)
        self._pins(kind).write_text("".join(f"{line}\n" for line in sorted(lines, key=str.lower)))

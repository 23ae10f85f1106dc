"""Lists every third-party package in an installer with its licence, and then their texts."""

import json
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

_LICENCE_FILE_WORDS = ("licen", "copying", "notice", "eula", "copyright", "acknowledg")


class Package(NamedTuple):
    name: str
    licence: str
    files: list[Path]


def licence_notices(environment: Path, libraries: Path) -> str:
    packages = sorted(
        [*_from_conda(environment), *_from_wheels(libraries)], key=lambda p: p.name.lower()
    )
    texts: dict[str, list[str]] = {}
    for package in packages:
        for file in package.files:
            texts.setdefault(file.read_text("utf-8", "replace").strip(), []).append(package.name)
    return "\n".join(
        [
            "Trickbench is under the MIT licence. Its installer also holds the packages below.",
            "The conda packages' sources are with their recipes at conda-forge.",
            "",
            *(f"{package.name}: {package.licence}" for package in packages),
            *(
                f"\n{'=' * 79}\n{', '.join(dict.fromkeys(names))}\n\n{text}"
                for text, names in texts.items()
            ),
            "",
        ]
    )


def _from_conda(environment: Path) -> Iterator[Package]:
    for path in environment.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        folder = Path(record["extracted_package_dir"], "info", "licenses")
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        yield Package(
            f"{record['name']} {record['version']}", record.get("license") or "none stated", files
        )


def _from_wheels(libraries: Path) -> Iterator[Package]:
    for wheel in distributions(path=[str(libraries)]):
        about = wheel.metadata
        classes = [
            c.rpartition(" :: ")[2]
            for c in about.get_all("Classifier", [])
            if c.startswith("License")
        ]
        stated = about.get("License-Expression") or ", ".join(classes) or about.get("License", "")
        files = [
            Path(str(file.locate()))
            for file in wheel.files or ()
            if any(word in file.name.lower() for word in _LICENCE_FILE_WORDS)
            and file.suffix != ".py"
        ]
        licence = stated.strip().partition("\n")[0][:100]
        if not licence:
            licence = "see its text" if files else "none stated"
        yield Package(f"{about['Name']} {about['Version']}", licence, files)

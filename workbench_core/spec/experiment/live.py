"""Live objects: the modules and Datasets that a caller of the Python API holds in memory.

An experiment names one as `live:Name@digest`, which is only a key. It leads to an object only in
a process that the caller has handed that object to, so no experiment, run or queue file can make
us unpickle anything.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NotRequired, TypedDict

from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import LIVE_SOURCE

KEY = "live"
"""The key of the errors that passing the objects would mend."""
LOCK = "in-use.lock"
"""The file beside the handed-over objects that their caller holds a lock on."""
OTHER_DATA = (
    "data= is not the data that this run trained on: its samples, labels or splits differ. Pass "
    "the same Datasets, and seed whatever draws or splits them at random."
)
_VARIABLE = "TRICKBENCH_LIVE_OBJECTS"

offered: dict[str, Path] = {}
"""The files that this process has written for its children, by source."""


class LiveRecord(TypedDict):
    """What a run knows of a live object. Its fact `live` has them by model name, and as `data`."""

    source: str
    description: str
    """The object as messages show it, such as `<Net>`."""
    code: dict[str, str]
    """The text of the user's classes and functions, by their names."""
    files: dict[str, str]
    """A hash of each file of the user's that those come from or import, by its path."""
    layers: NotRequired[str]
    """For a model, its layers as `print(model)` lists them."""


def is_live(source: str | None) -> bool:
    return source is not None and re.fullmatch(LIVE_SOURCE, source) is not None


def source_for(name: str, digest: str) -> str:
    word = re.sub(r"\W", "", name) or "object"
    return f"live:{word}@{digest[:16]}"


def name_in(source: str) -> str:
    """The name of the object's class or function."""
    return source.removeprefix("live:").partition("@")[0]


def handed_over() -> dict[str, Path]:
    """The file of each object that this process offers, or that an ancestor has handed down."""
    inherited = json.loads(os.environ.get(_VARIABLE, "{}"))
    files = {source: Path(file) for source, file in inherited.items()} | offered
    return {source: file for source, file in files.items() if file.exists()}


def environment() -> dict[str, str]:
    """The variable that hands the objects down to a child process, and so to its own children."""
    if not offered:
        return {}
    return {_VARIABLE: json.dumps(handed_over(), default=os.fspath)}


def require(records: Mapping[str, LiveRecord]) -> None:
    """Refuses to go on with a run unless these objects of it have been handed over."""
    files = handed_over()
    missing = {name: each for name, each in records.items() if each["source"] not in files}
    if not missing:
        return
    message = (
        "This run was trained with live objects, which its file does not hold. In Python, "
        f"pass them to tb.resume, tb.evaluate or tb.predict: {describe_arguments(missing)}."
    )
    if missing.keys() != {"data"}:
        message += " run.model(into=module) gives your module the run's weights."
    raise InputError(message, KEY)


def describe_arguments(records: Mapping[str, LiveRecord]) -> str:
    """The arguments that supply these objects, such as `model=<Net>`."""
    described = {name: record["description"] for name, record in records.items()}
    data = described.pop("data", None)
    arguments = []
    if "main" in described:
        arguments.append(f"model={described['main']}")
    elif described:
        named = ", ".join(f'"{name}": {model}' for name, model in described.items())
        arguments.append(f"model={{{named}}}")
    if data is not None:
        arguments.append(f"data={data}")
    return ", ".join(arguments)


def unavailable(sources: Iterable[str]) -> InputError:
    """The error for work that needs objects which this process has not been given."""
    names = " and ".join(dict.fromkeys(map(name_in, sources)))
    return InputError(
        f"This needs {names}, which Python passed in as a live object, and which no file holds. "
        "Use the Python API, and pass model= or data= as tb.train was given them.",
        KEY,
    )

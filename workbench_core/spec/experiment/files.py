"""Reads and writes experiment files, and parses `KEY=VALUE` settings."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from workbench_core.errors import InputError, suggest
from workbench_core.site_defaults import site_defaults, site_file
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.trick_queries import run_options
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.changes import dotted
from workbench_core.spec.experiment.data_options import BUILT_IN_TOKENIZERS
from workbench_core.spec.experiment.experiment import Experiment, format_toml, model_key
from workbench_core.spec.experiment.model import ALL_OUTPUTS
from workbench_core.spec.experiment.model_folders import split_folder
from workbench_core.spec.experiment.table_edits import DEEPEST, TOO_DEEP
from workbench_core.spec.experiment.watched import refuse_watched

MAX_BYTES = 16 * 2**20
_ALWAYS_TEXT = (
    "name",
    "data.source",
    "data.corrections",
    "data.sheet",
    "data.encoding",
    "data.label_column",
    "data.path_column",
    "data.group_by",
)
_LISTS_OF_NAMES = (
    "data.label_columns",
    "data.ignore_columns",
    "data.sentence_columns",
    "data.annotation_files",
)
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{DEEPEST}}}")
_HDF5_MAGIC = b"\x89HDF"


def is_run_file(path: Path) -> bool:
    """Whether the file starts like HDF5, or is named .h5: a damaged run is still a run."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(len(_HDF5_MAGIC)) == _HDF5_MAGIC:
            return True
    return path.suffix.lower() == ".h5"


def load_template(name: str) -> Experiment:
    """A bundled template, with the site's defaults applied.

    A user's own file never gets those defaults, so that it means the same on every machine.
    """
    template = load_experiment(bundled.templates()[name])
    site = site_defaults()
    if not site.experiment:
        return template
    try:
        return template.with_values(dotted(site.experiment))
    except InputError as error:
        raise InputError(f"{site_file()}: {error}") from None


def load_experiment(source: str | os.PathLike[str] = "starter") -> Experiment:
    """The experiment in a TOML file, or the template of that name."""
    path = Path(source)
    templates = bundled.templates()
    if str(source) in templates and not path.is_file():
        return load_template(str(source))
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        hint = "Check the path." if path.suffix else suggest(str(source), templates)
        raise InputError(f"There is no experiment file or template '{source}'. {hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a TOML file.") from None
    if raw.startswith(_HDF5_MAGIC):
        raise InputError(f"{path} is a run file, not an experiment. Use 'show' or 'resume' on it.")
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over 16 MiB, too large for an experiment. Check the path.")
    try:
        table = parse_toml(decode(raw))
        if "rounds" in table:
            raise InputError("This is a lesson, not an experiment. Use 'lesson' on it.")
        return Experiment.from_table(table, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}", error.key) from None


def decode(raw: bytes) -> str:
    """Read UTF-8, or UTF-16 with a byte order mark, as some Windows editors save it."""
    try:
        utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it as UTF-8.") from None


def parse_toml(text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):  # tomllib's time grows with the square of a key's depth.
        raise InputError(TOO_DEEP)
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        windows_path = "\\" in str(error) or "hex value" in str(error)
        hint = " Put a Windows path in single quotes." if windows_path else ""
        raise InputError(f"Not valid TOML: {error}.{hint}") from None


def parse_experiment(
    text: str, folder: Path | None = None, copies: Mapping[str, str] | None = None
) -> Experiment:
    return Experiment.from_table(parse_toml(text), folder, copies)


def experiment_of(facts: Mapping[str, Any], pinned: bool = False) -> Experiment:
    """A run's experiment. If `pinned`, each `auto` is replaced by what the run chose for it."""
    refuse_watched(facts)
    experiment = parse_experiment(facts["experiment"], copies=facts.get("files"))
    if not pinned:
        return experiment
    # What earlier releases did, where they recorded no choice.
    earlier_rules: dict[str, object] = {"data.rules": 1}
    for name, model in experiment.models.items():
        if model.imported:
            key = model_key(name)
            earlier_rules |= {f"{key}.output": ALL_OUTPUTS, f"{key}.one_logit": "replace"}
            earlier_rules[f"{key}.batch_norm"] = "live"
    plan = facts["plan"]
    return experiment.with_values(
        earlier_rules | plan["choices"] | _stored_tokenizer(experiment, plan.get("details", {}))
    )


def _stored_tokenizer(experiment: Experiment, details: Mapping[str, Any]) -> dict[str, str]:
    """The setting that holds a run's tokenizer, if that may have come from outside its data."""
    may_be_a_models = any(model.imported or model.weights for model in experiment.models.values())
    is_named = experiment.data.tokenizer not in BUILT_IN_TOKENIZERS
    if "tokenizer" in details and (is_named or may_be_a_models):
        return {"data.stored_tokenizer": json.dumps(details["tokenizer"])}
    return {}


def check_saveable(path: Path) -> None:
    if is_run_file(path):
        raise InputError(f"{path} names a run file, and a run is never overwritten. Use .toml.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"Cannot save {path}: there is no such folder. Choose another place.")


def save_experiment(experiment: Experiment, path: Path) -> None:
    """Write the file whole or not at all. Paths inside its folder are saved as relative ones."""
    path = path.resolve()
    check_saveable(path)
    table = experiment.to_table()
    sources = [_relative(source, path.parent) for source in experiment.data.sources]
    table["data"]["source"] = sources if len(sources) > 1 else sources[0]
    if corrections := experiment.data.corrections_file:
        table["data"]["corrections"] = _relative(str(corrections), path.parent)
    for key in table["data"].keys() & {"collate", "tokenizer"}:
        table["data"][key] = _relative(table["data"][key], path.parent)
    table["plugins"] = [_relative(file, path.parent) for file in experiment.plugins]
    table["train"]["optimizer"] = _relative(experiment.train.optimizer, path.parent)
    models = [table["model"]] if "model" in table else table["models"].values()
    for model in models:
        _make_relative(model, path.parent)
    for trick, option in run_options():
        if TRICKS.get(trick).is_among(experiment.tricks):
            options = table["tricks"][trick]
            options[option] = _relative(options[option], path.parent)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_text(format_toml(table), "utf-8")
        temporary.replace(path)
    except OSError as error:
        if temporary.exists():
            temporary.unlink()
        raise InputError(f"Cannot save {path}: {error.strerror}. Choose another place.") from None


def _make_relative(tree: Any, folder: Path) -> None:
    """Rewrite the paths in a model's table, at any depth."""
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for key, value in items:
        if key in ("source", "pretrained") and isinstance(value, str):
            tree[key] = _relative(value, folder)
        elif key == "own_code":
            tree[key] = {role: _relative(reference, folder) for role, reference in value.items()}
        elif isinstance(value, dict | list) and key != "arguments":
            _make_relative(value, folder)


def _relative(source: str, folder: Path) -> str:
    if parts := split_folder(source):
        return parts[0] + _relative(parts[1], folder)
    inside = Path(source).is_relative_to(folder)
    return f"./{Path(source).relative_to(folder).as_posix()}" if inside else source


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Dotted keys and their values, from `KEY=VALUE` strings."""
    values: dict[str, JsonValue] = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or not key:
            raise InputError(f"'{setting}' is not KEY=VALUE. Write, for example, train.lr=0.01.")
        value = parse_value(text)
        if key in _ALWAYS_TEXT and not isinstance(value, str | list):
            value = text  # A run, a folder or a column may be called 2024.
        if key in _LISTS_OF_NAMES and not isinstance(value, list):
            value = [value] if isinstance(value, str) and value != text else _names_in(text)
        values.pop(key, None)  # Settings apply in order, so a repeated key moves to the end.
        values[key] = value
    return values


def _names_in(text: str) -> list[str]:
    """Reads `a,b`, and `[a,b]`, which is what a shell leaves of `["a","b"]`."""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_value(text: str) -> Any:
    """Read a TOML value. Failing that, read a number such as `.5`, or keep the text as it is."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        try:
            return float(text) if "." in text else text
        except ValueError:
            return text

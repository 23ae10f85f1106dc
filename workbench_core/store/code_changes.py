"""Compares the Python files that a run stores with those on the disk."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.own_code.copies import text_of
from workbench_core.spec.experiment.own_code.layout import neighbours

CODE_KEY = "code"
"""The key of the errors that choosing the stored or the current code would mend."""
_MOST_NAMED = 8


@dataclass(frozen=True)
class CodeChanges:
    """The files of a run that are no longer as it stores them."""

    edited: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.edited or self.missing)

    def describe(self) -> str:
        clauses = []
        if self.edited:
            verb = "has" if len(self.edited) == 1 else "have"
            clauses.append(f"{list_names(list(self.edited), _MOST_NAMED)} {verb} changed")
        if self.missing:
            verb = "is" if len(self.missing) == 1 else "are"
            clauses.append(f"{list_names(list(self.missing), _MOST_NAMED)} {verb} missing")
        return f"Since this run was trained, {', and '.join(clauses)}."

    def refusal(self) -> InputError:
        return InputError(
            f"{self.describe()} Pass --code stored to use the copy that the run stores, or "
            '--code current to use the files as they are now. In Python, pass code="stored" or '
            'code="current".',
            CODE_KEY,
        )


def compare(texts: Mapping[str, str]) -> CodeChanges:
    edited, missing = [], []
    for file, text in texts.items():
        is_same = has_text(Path(file), text)
        if is_same is None:
            missing.append(file)
        elif not is_same:
            edited.append(file)
    return CodeChanges(tuple(edited), tuple(missing))


def has_text(file: Path, text: str) -> bool | None:
    """None if the file cannot be read."""
    try:
        source = file.read_bytes() if file.is_file() else None
    except (OSError, ValueError):
        return None
    if source is None:
        return None
    return text in (text_of(source), source.decode("utf-8", "replace"))  # The first release's way.


def without_data_files(
    texts: Mapping[str, str], data_files: Collection[str], model_files: Collection[str]
) -> Mapping[str, str]:
    """Leaves out the files that only the run's Dataset needs, for work that reads no data."""
    if not data_files:
        return texts
    for_models = _with_imports(model_files)
    if not all(Path(file).is_file() for file in data_files):
        return {file: text for file, text in texts.items() if file in for_models}
    only_for_data = _with_imports(data_files) - for_models
    return {file: text for file, text in texts.items() if file not in only_for_data}


def _with_imports(files: Collection[str]) -> set[str]:
    return {*files, *(str(each) for file in files for each in neighbours(Path(file)))}

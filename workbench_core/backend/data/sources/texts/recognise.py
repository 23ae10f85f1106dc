"""Notices labelled texts, for a user who has chosen another task."""

from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.texts.folders import list_text_files
from workbench_core.backend.data.sources.texts.found import FoundTexts
from workbench_core.backend.data.sources.texts.kinds_of_file import may_be_table, tables_in
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

TASK = "text_classification"
_FEWEST_FILES_OF_A_CLASS = 3
"""On average. A few long files in folders are more likely a language model's corpus."""


def holds_labelled_texts(path: Path, options: DataOptions, progress: Progress) -> bool:
    """It reads a whole table, but only lists a folder."""
    try:
        if not path.is_dir():
            is_candidate = may_be_table(path) or not path.suffix
            return is_candidate and _is_table_of_texts(path, options, progress)
        if any(map(is_image_name, walk(path, "", []))):
            return False
        files = list_text_files(path, FoundTexts())
        classes = {file.label for file in files}
        if len(classes) > 1 and len(files) >= _FEWEST_FILES_OF_A_CLASS * len(classes):
            return True
        tables = list(tables_in(path))
        return bool(tables) and _is_table_of_texts(tables[0], options, progress)
    except (InputError, OSError):
        return False


def _is_table_of_texts(path: Path, options: DataOptions, progress: Progress) -> bool:
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.texts.tables import is_table_of_texts

    return is_table_of_texts(path, options, progress)

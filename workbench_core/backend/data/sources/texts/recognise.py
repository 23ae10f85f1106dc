"""Notices labelled texts, for a user who has chosen another task."""

from itertools import islice
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.text import open_text
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.sources.texts.folders import list_text_files
from workbench_core.backend.data.sources.texts.found import FoundTexts, is_phrase
from workbench_core.backend.data.sources.texts.kinds_of_file import may_be_table, tables_in
from workbench_core.backend.data.sources.texts.line_pairs import pairs_in
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

TASK = "text_classification"
_FEWEST_FILES_OF_A_CLASS = 3
"""On average. A few long files in folders are more likely a language model's corpus."""
_LINES_LOOKED_AT = 100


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
        if pairs := pairs_in(path, options):
            return _are_phrases(pairs[0].texts, options)
        tables = list(tables_in(path))
        return bool(tables) and _is_table_of_texts(tables[0], options, progress)
    except (InputError, OSError):
        return False


def _are_phrases(path: Path, options: DataOptions) -> bool:
    """Numbers, too, may come with a file of their labels."""
    with open_text(path, options.encoding, "UTF-8 text") as file:
        lines = list(islice(file, _LINES_LOOKED_AT))
    return sum(map(is_phrase, lines)) > len(lines) / 2


def _is_table_of_texts(path: Path, options: DataOptions, progress: Progress) -> bool:
    # Only a table should have to import pyarrow.
    from workbench_core.backend.data.sources.texts.tables import is_table_of_texts

    return is_table_of_texts(path, options, progress)

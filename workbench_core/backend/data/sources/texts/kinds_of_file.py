"""Tells tables of texts from plain text files, and finds the tables that a folder holds."""

from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import contents_of
from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.formats.text import plain_suffix
from workbench_core.backend.data.sources.folder_names import is_container, split_mentioned
from workbench_core.backend.data.splits import TRAIN, split_named

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def may_be_table(path: Path) -> bool:
    """Some files have their split as their ending, as in `cooking.valid`."""
    suffix = plain_suffix(path)
    return is_table(path) or suffix in JSON_SUFFIXES or split_named(suffix[1:]) is not None


def is_surely_table(path: Path) -> bool:
    """A .txt file may hold a table, or just a text."""
    return may_be_table(path) and plain_suffix(path) != ".txt"


def tables_in(folder: Path) -> dict[Path, int]:
    """A folder's tables with their splits, training first: those named after one, or the only one.

    They may also lie in its only subfolder, as those of the Hugging Face Hub do.
    """
    folders, files = contents_of(folder)
    paths = [path for name in files if may_be_table(path := folder / name)]
    named = {path: split for path in paths if (split := split_mentioned(path.name)) is not None}
    if TRAIN in named.values():
        return dict(sorted(named.items(), key=lambda each: each[1]))
    sure = [path for path in paths if is_surely_table(path) and plain_suffix(path) != ".json"]
    if len(sure) == 1 and not folders:
        return {sure[0]: TRAIN}
    if len(folders) == 1 and not (folder / folders[0]).is_symlink():
        within = tables_in(folder / folders[0])
        if is_container(folders[0]) or any(split_mentioned(path.name) == TRAIN for path in within):
            return within
    return {}

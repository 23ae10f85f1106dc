"""Reads samples that each have one class, with the first kind of source that recognises them."""

from pathlib import Path

from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.signals import Signals
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.sources import arrays, sentences
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.data.sources.other_tasks import advice_for
from workbench_core.backend.data.sources.texts import recognise as texts
from workbench_core.backend.data.sources.texts.found import is_phrase
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import SOURCES
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_ROWS_SEARCHED_FOR_TEXTS = 10


def read(path: Path, options: DataOptions, progress: Progress) -> Listing:
    for entry in SOURCES:
        source = entry.load()
        if source.recognises(path):
            listing = source.read(path, options, progress)
            _point_out_sentence_pairs(listing, path)
            _point_out_texts(listing, path, options, progress)
            return listing
    kinds = "; ".join(entry.title for entry in SOURCES)
    raise InputError(f"{path} is not a kind of data that can be read. Use one of: {kinds}.")


def _point_out_sentence_pairs(listing: Listing, path: Path) -> None:
    """They read as a table too, in which nearly every translation is a class of its own."""
    if len(listing.targets.classes) > len(listing.store) / 2 and sentences.recognises(path):
        listing.looks_like = "translation"
        listing.warnings.insert(0, advice_for("translation"))


def _point_out_texts(
    listing: Listing, path: Path, options: DataOptions, progress: Progress
) -> None:
    """A table of texts reads as one of features too, among which the texts are of no use."""
    if listing.looks_like or listing.cells_of is None or options.first_rules:
        return
    rows = evenly_spaced(len(listing.store), _ROWS_SEARCHED_FOR_TEXTS)
    cells = (cell.text for row in rows for cell in listing.cells_of(row))
    if any(map(is_phrase, cells)) and texts.holds_labelled_texts(path, options, progress):
        listing.looks_like = texts.TASK
        listing.warnings.insert(0, advice_for(texts.TASK))


READER = Reader(
    read,
    (Images, Signals, TableRows, FeatureRows),
    from_download=lambda listing: listing,
    read_unlabelled=arrays.unlabelled_store,
)

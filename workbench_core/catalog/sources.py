"""The kinds of data source. The first that recognises a path reads it."""

from workbench_core.catalog.registry import Entry, Registry

_IN = "workbench_core.data.sources."

SOURCES = Registry(
    "source",
    Entry("idx", "a folder of IDX files", _IN + "idx"),
    Entry("folders", "a folder of class folders", _IN + "folders"),
)

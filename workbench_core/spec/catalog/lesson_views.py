"""The views that a lesson's round may name, each of which makes one cause visible."""

from workbench_core.spec.catalog.registry import Entry, Registry

_PACKAGE = "workbench_core.lessons.views"

LESSON_VIEWS: Registry[Entry] = Registry(
    "view",
    Entry(
        "curves",
        "The training loss and the validation score of both arms",
        f"{_PACKAGE}.curves:Curves",
    ),
)

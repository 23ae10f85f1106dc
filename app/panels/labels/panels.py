"""The panels as the window knows them. Each builds its contents when it is first shown."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.panels.labels.duplicates import DuplicateReview
from app.panels.labels.embeddings import EmbeddingExplorer
from app.panels.labels.suspects import SuspectReview
from app.state.workbench import Workbench
from app.widgets.theme import LIGHT, Theme

ContentsT = TypeVar("ContentsT", SuspectReview, DuplicateReview, EmbeddingExplorer)


class _BuiltWhenShown(QWidget, Generic[ContentsT]):
    def __init__(self, workbench: Workbench, build: Callable[[Workbench], ContentsT]) -> None:
        super().__init__()
        self._workbench = workbench
        self._build: Callable[[Workbench], ContentsT] = build
        self._theme = LIGHT
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(8, 6, 8, 6)

    @cached_property
    def contents(self) -> ContentsT:
        contents = self._build(self._workbench)
        contents.set_theme(self._theme)
        self._column.addWidget(contents)
        return contents

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self._column.count():
            self.contents.set_theme(theme)

    def showEvent(self, event: QShowEvent) -> None:
        self.contents.show()


class SuspectsPanel(_BuiltWhenShown[SuspectReview]):
    """The samples of the run on show whose label is probably wrong."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, SuspectReview)


class DuplicatesPanel(_BuiltWhenShown[DuplicateReview]):
    """The held-out samples of the document's data that have a copy in another split."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, DuplicateReview)


class EmbeddingsPanel(_BuiltWhenShown[EmbeddingExplorer]):
    """A map of what one layer of the run on show makes of its samples."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, EmbeddingExplorer)

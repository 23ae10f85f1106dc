"""What a row of the table of panels says, and the panels that are built from the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeVar, runtime_checkable

from PySide6.QtWidgets import QMenu, QWidget

from app.state.navigation import PAGES
from app.state.shown_run import ShownRun
from app.state.workbench import Workbench
from app.widgets.theme import Theme

T = TypeVar("T")
Side = Literal["right", "below", "tab"]
PLAYGROUND = "Playground"
PRESENTED_PLAYGROUND = "Presented playground"
WITH_BOUNDARY = {"Monitor": PLAYGROUND, "Presentation": PRESENTED_PLAYGROUND}
"""The layouts that replace two others while there is a decision boundary to show."""
WRITING = "Language model"
PRESENTED_WRITING = "Presented language model"
WITH_WRITING = {"Monitor": WRITING, "Presentation": PRESENTED_WRITING}
"""The layouts that replace them while a language model is on show."""
_USUAL_LAYOUTS = {
    variant: name for each in (WITH_BOUNDARY, WITH_WRITING) for name, variant in each.items()
}


@dataclass(frozen=True)
class Place:
    """Where a panel goes in a workspace's default layout."""

    anchor: str | None
    """The title of the panel that it is placed against. The workspace's first panel has none."""
    side: Side = "right"
    tab_if_small: bool = False
    """In a small window, it becomes a tab of its anchor instead."""


FIRST = Place(None)


def right_of(anchor: str, tab_if_small: bool = False) -> Place:
    return Place(anchor, "right", tab_if_small)


def below(anchor: str, tab_if_small: bool = False) -> Place:
    return Place(anchor, "below", tab_if_small)


def tab_after(anchor: str) -> Place:
    return Place(anchor, "tab")


@dataclass(frozen=True)
class PanelSpec:
    """One row of the table of panels."""

    title: str
    """Saved layouts know the panel by this, so it must not change."""
    factory: Callable[[Workbench], object]
    """Builds the panel. Rows with the same factory share one result."""
    places: Mapping[str, Place | None] = field(default_factory=dict)
    """Its place in each workspace. `Presentation` is the Monitor in presentation mode."""
    part: str = ""
    """The attribute that holds the widget, if the factory builds several panels."""
    menu_before: str = ""
    """If the factory's result has a `menu` for the menu bar, the menu that it goes before."""
    shows_run: bool | Callable[[ShownRun], bool] = False
    """Whether, or while, it shows the run on show, which its title bar then names."""

    def place_in(self, layout: str) -> Place | None:
        """A variant of a layout keeps the usual places, unless the row names another, or None."""
        if layout in self.places:
            return self.places[layout]
        return self.places.get(_USUAL_LAYOUTS.get(layout, layout))

    @property
    def is_page(self) -> bool:
        return self.title in PAGES

    @property
    def is_presented(self) -> bool:
        """Whether presentation mode enlarges it."""
        layouts = (PRESENTED_PLAYGROUND, PRESENTED_WRITING)
        return self.is_page or any(self.place_in(layout) is not None for layout in layouts)


@runtime_checkable
class Themed(Protocol):
    """A panel that paints with colours of its own has this method."""

    def set_theme(self, theme: Theme) -> None: ...


@runtime_checkable
class HasMenu(Protocol):
    """A panel whose row has `menu_before` has this attribute."""

    menu: QMenu


class Panels:
    """The panels of one window."""

    def __init__(self, workbench: Workbench) -> None:
        self.specs: list[PanelSpec] = []
        self._workbench = workbench
        self._widgets: dict[str, QWidget] = {}
        self._built: dict[Callable[[Workbench], object], object] = {}

    def build(self, spec: PanelSpec) -> QWidget:
        if spec.factory not in self._built:
            self._built[spec.factory] = spec.factory(self._workbench)
        built = self._built[spec.factory]
        widget = getattr(built, spec.part) if spec.part else built
        assert isinstance(widget, QWidget), f"The panel '{spec.title}' is not a widget."
        widget.setAccessibleName(spec.title)
        widget.setProperty("presented", spec.is_presented)  # The style sheet reads these.
        widget.setProperty("page", spec.is_page)
        self.specs.append(spec)
        self._widgets[spec.title] = widget
        return widget

    def __getitem__(self, title: str) -> QWidget:
        return self._widgets[title]

    def get(self, kind: type[T]) -> T:
        """What the factory `kind` has built."""
        built = self._built[kind]
        assert isinstance(built, kind)
        return built

    def menus_before(self, title: str) -> list[QMenu]:
        menus = []
        for spec in self.specs:
            if spec.menu_before == title:
                built = self._built[spec.factory]
                assert isinstance(built, HasMenu), f"The panel '{spec.title}' has no menu."
                menus.append(built.menu)
        return menus

    def set_theme(self, theme: Theme, presented_theme: Theme) -> None:
        presented = {spec.factory for spec in self.specs if spec.is_presented}
        for factory, built in self._built.items():
            if isinstance(built, Themed):
                built.set_theme(presented_theme if factory in presented else theme)

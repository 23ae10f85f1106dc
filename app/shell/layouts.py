"""Works out a workspace's default layout from the table of panels and the size of the window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import Qt

from app.shell.panel_spec import (
    PLAYGROUND,
    PRESENTED_PLAYGROUND,
    PRESENTED_WRITING,
    WRITING,
    PanelSpec,
    Side,
)

_WIDTHS = Qt.Orientation.Horizontal
_HEIGHTS = Qt.Orientation.Vertical
_ORDER_OF_SIDES = ("right", "below", "tab")


@dataclass(frozen=True)
class Room:
    """The pixels that the docks can fill."""

    width: int
    height: int

    @property
    def is_large(self) -> bool:
        return self.width >= 1600 and self.height >= 750


class Split(NamedTuple):
    """One step of building a layout: a panel is put on a side of one that is already there."""

    title: str
    side: Side
    anchor: str


def plan_splits(specs: Sequence[PanelSpec], workspace: str, room: Room) -> tuple[str, list[Split]]:
    """The workspace's first panel, and the steps that add the others.

    Columns come before rows, so that they are as tall as the window. Tabs come last, because
    Qt cannot split a dock that already has tabs.
    """
    first = ""
    pending = []
    for spec in specs:
        place = spec.place_in(workspace)
        if place is None:
            continue
        if place.anchor is None:
            first = spec.title
        elif place.tab_if_small and not room.is_large:
            pending.append(Split(spec.title, "tab", place.anchor))
        else:
            pending.append(Split(spec.title, place.side, place.anchor))
    pending.sort(key=lambda split: _ORDER_OF_SIDES.index(split.side))
    placed = {first}
    splits = []
    while pending:
        split = next((each for each in pending if each.anchor in placed), None)
        if split is None:
            raise ValueError(f"The panel '{pending[0].anchor}' has no place in {workspace}.")
        pending.remove(split)
        placed.add(split.title)
        splits.append(split)
    return first, splits


Sizes = list[tuple[Qt.Orientation, dict[str, float]]]


def preferred_sizes(workspace: str, room: Room) -> Sizes:
    """Pixels for groups of neighbouring panels. Qt chooses for a panel that is not named."""
    width, height = room.width, room.height
    if workspace == "Presentation":
        return [
            (_HEIGHTS, {"Curves": height * 0.52, "Histograms": height * 0.48}),
            (_WIDTHS, {"Histograms": width * 0.58, "Batch": width * 0.42}),
        ]
    if workspace == PRESENTED_PLAYGROUND:
        return []  # Its panels are all tabs of one another.
    if workspace == PRESENTED_WRITING:
        return [
            (_HEIGHTS, {"Curves": height * 0.45, "Writing": height * 0.55}),
            (_WIDTHS, {"Writing": width * 0.62, "Attention": width * 0.38}),
        ]
    if workspace == "Design":
        node, code = (340, 680) if room.is_large else (300, 400)
        layers = 204
        model = width - layers - node - code
        sizes: Sizes = [(_WIDTHS, {"Layers": layers, "Model": model, "Node": node, "Code": code})]
        if room.is_large:
            sizes.append((_HEIGHTS, {"Node": height * 0.68, "Tricks": height * 0.32}))
        return sizes
    if workspace == "Compare":
        left = {"All runs": height * 0.55, "Differences": height * 0.45}
        if room.is_large:
            left = {"All runs": height * 0.44, "Differences": height * 0.26, "Queue": height * 0.3}
        return [
            (_WIDTHS, {"All runs": width * 0.42, "Overlay": width * 0.58}),
            (_HEIGHTS, left),
        ]
    if workspace == "Studies":
        lists = 420 if room.is_large else 336
        return [
            (_WIDTHS, {"Saved studies": lists, "Verdicts": width - lists}),
            (_HEIGHTS, {"Saved studies": height * 0.55, "Tricks": height * 0.45}),
        ]
    if workspace == "Inspect":
        return [(_WIDTHS, {"Runs": 240, "Evaluation": width - 240})]
    if workspace == "Data":
        reading, audit = (560, 260) if room.is_large else (440, 210)
        return [
            (_WIDTHS, {"Data": reading, "Samples": width - reading}),
            (_HEIGHTS, {"Samples": height - audit, "Audit": audit}),
        ]
    return _monitor_sizes(workspace, room)


def _monitor_sizes(workspace: str, room: Room) -> Sizes:
    """Every form of the Monitor has the settings and the model to the left of its views."""
    forms, model, training = (380, 250, 350) if room.is_large else (336, 216, 308)
    views = Room(room.width - forms - model, room.height)
    first_view = "Boundary" if workspace == PLAYGROUND else "Curves"
    sizes: Sizes = [
        (_WIDTHS, {"Training": forms, "Model": model, first_view: views.width}),
        (_HEIGHTS, {"Training": training, "Tricks": room.height - training}),
        *_view_sizes(workspace, views, room.is_large),
    ]
    if room.is_large:
        sizes.append((_HEIGHTS, {"Model": room.height * 0.7, "Runs": room.height * 0.3}))
    return sizes


def _view_sizes(workspace: str, views: Room, has_large_window: bool) -> Sizes:
    width, height = views.width, views.height
    if workspace == PLAYGROUND:
        return [(_HEIGHTS, {"Boundary": height * 0.66, "Curves": height * 0.34})]
    if workspace == WRITING:
        return [
            (_HEIGHTS, {"Curves": height * 0.44, "Writing": height * 0.56}),
            (_WIDTHS, {"Writing": width * 0.6, "Attention": width * 0.4}),
        ]
    lower_row = {"Histograms": width * 0.58, "Batch": width * 0.42}
    if has_large_window:
        lower_row = {"Histograms": width * 0.42, "Batch": width * 0.32, "Memory": width * 0.26}
    return [
        (_HEIGHTS, {"Curves": height * 0.53, "Histograms": height * 0.47}),
        (_WIDTHS, lower_row),
    ]

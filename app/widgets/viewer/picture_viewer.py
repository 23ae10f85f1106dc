"""The viewer for the pictures of a grid. It fetches their originals and their heat maps."""

from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np
from PySide6.QtWidgets import QWidget

from app.widgets.basic import Note
from app.widgets.picture import Marks, Picture
from app.widgets.viewer.canvas import Version
from app.widgets.viewer.dialog import Viewer
from app.widgets.viewer.heat_controls import HeatControls
from app.widgets.viewer.source import PictureSource
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.explaining import FullPicture, HeatMap
from workbench_core.spec.protocol.origins import Origin, Region, RunSample

_IN_THE_PANEL = "In the panel"


class PictureViewer(Viewer):
    """Shows each picture at once as its grid has it, and then at its own resolution."""

    def __init__(self, parent: QWidget, source: PictureSource | None) -> None:
        super().__init__(parent)
        self.pictures: list[Picture] = []
        self.full: FullPicture | None = None
        """The picture on show, once it has been read again."""
        self._source = source
        self._run: Path | None = None
        self._is_explaining = False
        self.status = Note()
        self.heat = HeatControls()
        for widget in (self.status, self.heat):
            self.side.column.insertWidget(self.side.column.count() - 1, widget)
        self._bind(["H"], "Next heat map", self.heat.choose_next_method)
        self.heat.choice_changed.connect(self._ask_for_heat_map)
        self.heat.look_changed.connect(self._show_heat)
        self.versions.chosen.connect(self._show_heat)
        if source is not None:
            self.heat.cancelled.connect(source.cancel)

    def open_pictures(self, pictures: Sequence[Picture], position: int) -> None:
        """The series is copied, since a grid may change while a run trains."""
        self.pictures = list(pictures)
        self.go_to(position)
        self.show()
        self.raise_()
        self.activateWindow()
        self.canvas.setFocus()

    def go_to(self, position: int) -> None:
        self._withdraw()
        picture = self.pictures[position]
        self.full = None
        self.show_picture(position, len(self.pictures), [_as_in_the_panel(picture)])
        self._describe(picture.name, "")
        origin = self._origin
        run = origin.run if origin else None
        self.heat.setVisible(run is not None)
        if run != self._run:
            self._run = run
            self.heat.forget_run()
        self.heat.start_again()
        self.status.say("Reading the original…" if origin else "")
        if self._source is not None and origin is not None:
            self._source.read(origin, self._show_full)

    def done(self, result: int) -> None:
        self._withdraw()
        super().done(result)

    @property
    def _origin(self) -> Origin | None:
        return self.pictures[self.position].origin if self._source else None

    def _withdraw(self) -> None:
        self._is_explaining = False
        if self._source is not None:
            self._source.withdraw_reading()
            self._source.withdraw_explaining()

    def _describe(self, name: str, target: str) -> None:
        picture = self.pictures[self.position]
        self.setWindowTitle(PurePath(name).name.replace("[*]", "[*][*]") or "Picture")
        self.name.say(name)
        tips = [line for line in picture.tip.splitlines() if line and line != name]
        captions = [text for text, _ in picture.lines if text.lstrip("✓✗ ") not in picture.tip]
        facts = [*captions, *tips]
        if target and not any(target in line for line in facts):
            facts.append(f"Target: {target}")
        if isinstance(picture.origin, RunSample):
            facts.append(f"Sample {picture.origin.index} of the run's data.")
        self.facts.say("\n".join(filter(None, facts)))

    def _show_full(self, reply: FullPicture | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.status.say(f"This is the panel's own copy. {reply}")
            if not self._is_explaining and self.heat.heat_map is None:
                self._ask_for_heat_map()
            return
        self.full = reply
        self.status.say("")
        picture = self.pictures[self.position]
        self._describe(picture.name or reply.name, reply.target)
        self.show_versions(_versions_of(picture, reply))
        if reply.why_no_heat_map:
            self._withdraw()
            self.heat.start_again(reply.why_no_heat_map)
        elif not self._is_explaining and self.heat.heat_map is None:
            self._ask_for_heat_map()

    def _ask_for_heat_map(self) -> None:
        origin, choice = self._origin, self.heat.choice
        if self._source is None:
            return
        self._source.withdraw_explaining()
        self._is_explaining = False
        if origin is not None and origin.run is not None and choice is not None:
            self._is_explaining = True
            self._source.explain(origin, choice, self._show_heat_map, self._report)

    def _report(self, doing: str, done: int, total: int) -> None:
        if self._is_explaining:  # A request that was withdrawn may go on reporting.
            self.heat.progress.report(doing, done, total)

    def _show_heat_map(self, reply: HeatMap | TrickbenchError) -> None:
        self._is_explaining = False
        if isinstance(reply, TrickbenchError):
            self.heat.show_error(str(reply))
            return
        self.heat.show_heat_map(reply)
        if self.full is None and self._source is not None and self._origin is not None:
            self._source.read(self._origin, self._show_full)  # The user has found its data since.

    def _show_heat(self) -> None:
        self.canvas.show_heat(self.heat.image, self.heat.opacity)
        version = self.versions.current
        if self.full is not None and version is not None:
            is_hidden = self.heat.image is not None and not version.takes_heat
            self.status.say("The heat map lies on the other versions." if is_hidden else "")


def _as_in_the_panel(picture: Picture) -> Version:
    return Version(_IN_THE_PANEL, picture.pixels, marks=picture.sized_marks(), takes_heat=False)


def _versions_of(picture: Picture, full: FullPicture) -> list[Version]:
    """The original, the model's input and the grid's picture, as far as they differ."""
    marks = picture.sized_marks()
    if not marks and (full.mask or full.boxes):
        mask = full.mask.to_array() if full.mask else None
        marks = (Marks("Labelled", full.classes, mask, full.boxes, size=full.target_size),)
    original = full.original
    pixels = original.image.to_array()
    versions = [Version("Original", pixels, original.frame, marks, own_size=original.size)]
    others = [_as_in_the_panel(picture)]
    if full.model_input is not None:
        others.insert(0, Version("Model's input", full.model_input.to_array(), Region(), marks))
    for other in others:
        if not any(np.array_equal(other.pixels, each.pixels) for each in versions):
            versions.append(other)
    return versions

"""Beside the question: the arms' network, their data, and the settings in which they differ."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from app.panels.lessons.data_glimpse import DataGlimpseView
from app.panels.lessons.figure_table import FigureTable, Row
from app.panels.lessons.network_diagram import NetworkDiagram
from app.widgets.basic import Note
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.setup import Setup, differing_settings
from workbench_core.lessons.words import ENGLISH, Words

_MOST_SETTINGS = 3
_LONGEST_SETTING = 40
_SMALL_TYPE = 0.66
_SMALLEST_POINTS = 9


class _ArmBox(QWidget):
    """One arm's diagram or samples, between the arm's name and a count."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.name = Note(tone="plain")
        self.count = Note()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self.name)
        column.addWidget(self.count)
        column.addWidget(content, 1)
        for note in (self.name, self.count):
            note.setAlignment(Qt.AlignmentFlag.AlignCenter)

    def show_texts(self, name: str, count: str) -> None:
        self.name.say(name)
        self.count.say(count)
        self.show()


class SetupView(QWidget):
    """Shows a network or the data once if both arms share it, and otherwise once for each."""

    def __init__(self) -> None:
        super().__init__()
        self.setup: Setup | None = None
        """None while it is being fetched."""
        self._round: Round | None = None
        self._words = ENGLISH
        self.network_title = Note(tone="question")
        self.data_title = Note(tone="question")
        self.network_note = Note()
        self.data_note = Note()
        self.diagrams = NetworkDiagram(0), NetworkDiagram(1)
        self.glimpses = DataGlimpseView(), DataGlimpseView()
        self.settings = FigureTable()
        self._network_boxes = [_ArmBox(diagram) for diagram in self.diagrams]
        self._data_boxes = [_ArmBox(glimpse) for glimpse in self.glimpses]
        self._lay_out()

    def _lay_out(self) -> None:
        self.setObjectName("setup")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        networks, data = QVBoxLayout(), QVBoxLayout()
        side_by_side = QHBoxLayout()
        networks.addWidget(self.network_title)
        networks.addWidget(self.network_note, 1)
        networks.addLayout(side_by_side, 1)
        data.addWidget(self.data_title)
        data.addWidget(self.data_note, 1)
        for network_box, data_box in zip(self._network_boxes, self._data_boxes, strict=True):
            side_by_side.addWidget(network_box, 1)
            data.addWidget(data_box, 1)
        for note in (self.network_title, self.data_title, self.network_note, self.data_note):
            note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._halves = QHBoxLayout()
        self._halves.setSpacing(14)
        self._halves.addLayout(networks, 1)
        self._halves.addLayout(data, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 8, 10, 8)
        column.addLayout(self._halves, 1)
        column.addWidget(self.settings)

    def set_theme(self, theme: Theme) -> None:
        points = max(round(theme.points * _SMALL_TYPE), _SMALLEST_POINTS)
        self.setStyleSheet(
            f"#setup {{ background: {theme.base}; }}"
            f'PictureGrid, QTableView, QHeaderView, QLabel[tone="muted"] '
            f"{{ font-size: {points}pt; }}"
        )
        self.settings.set_theme(theme)
        for side in (0, 1):
            self.diagrams[side].set_theme(theme)
            self.glimpses[side].set_theme(replace(theme, points=points, stroke=2.5))
            for boxes in (self._network_boxes, self._data_boxes):
                boxes[side].name.setStyleSheet(FigureTable.head_style(theme, side))

    def begin(self, round: Round, words: Words) -> None:
        """Shows what is known without the service."""
        self.setup = None
        self._round, self._words = round, words
        self.network_title.say(words.say("the_network"))
        self.data_title.say(words.say("the_data"))
        for note in (self.network_note, self.data_note):
            note.say(words.say("loading"))
        for box in (*self._network_boxes, *self._data_boxes):
            box.hide()
        rows = [
            Row(key, [_shortened(value) for value in values])
            for key, values in differing_settings(round, words).items()
        ]
        if len(rows) > _MOST_SETTINGS + 1:
            rows[_MOST_SETTINGS:] = [Row("…", ("…", "…"))]
        names = [arm.name for arm in round.arms]
        self.settings.show_rows(names, rows, corner=words.say("what_differs"))

    def show_setup(self, setup: Setup | TrickbenchError) -> None:
        assert self._round is not None
        if isinstance(setup, TrickbenchError):
            setup = Setup([], [], str(setup), str(setup))
        self.setup = setup
        words = self._words
        names = [arm.name for arm in self._round.arms]
        network_problem, data_problem = setup.network_problem, setup.data_problem
        self.network_note.say(network_problem and words.say("no_network", reason=network_problem))
        self.data_note.say(data_problem and words.say("no_data", reason=data_problem))
        for side, outline in enumerate(setup.networks):
            self.diagrams[side].show_outline(outline, words, beside=setup.networks)
            count = words.say("weight_count", count=f"{outline.parameters:,}")
            if self._round.options.measure == "parameters":  # The count would be the answer.
                count = ""
            name = names[side] if len(setup.networks) > 1 else ""
            self._network_boxes[side].show_texts(name, count)
        for side, glimpse in enumerate(setup.data):
            self.glimpses[side].show_glimpse(glimpse, words)
            count = words.say(
                "sample_counts",
                train=f"{glimpse.training_count:,}",
                val=f"{glimpse.validation_count:,}",
            )
            self._data_boxes[side].show_texts(names[side] if len(setup.data) > 1 else "", count)
        has_pictures = any(sample.image for each in setup.data for sample in each.samples)
        self._halves.setStretch(0, 11 if len(setup.networks) > 1 else 5)
        self._halves.setStretch(1, 5 if has_pictures else 8)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_SETTING else f"{text[: _LONGEST_SETTING - 1]}…"

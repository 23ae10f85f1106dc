"""The fields of one round. What every round needs comes first, and the rest is folded away."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QFormLayout, QHBoxLayout, QInputDialog, QPushButton

from app.panels.lessons.editor.experiment_tools import ExperimentTools, choose_run
from app.panels.lessons.editor.fields import ChoiceField, Column, LineField, RowsField
from app.panels.lessons.editor.form import DraftForm, Section
from app.state.lesson_writing import LessonWriting
from app.widgets.actions import add_action
from app.widgets.basic import Note, plain_tooltip
from workbench_core.lessons import drafting
from workbench_core.lessons.draft import Cell, DraftRound
from workbench_core.lessons.draft_choices import answers_of, measures_for
from workbench_core.lessons.lesson_options import SIDES, Check, Knob, RoundOptions
from workbench_core.lessons.settings import cell_of, known_keys
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.options import OptionSpec
from workbench_core.spec.experiment.changes import describe_value
from workbench_core.spec.experiment.experiment import Experiment

_WINS = {"higher": "The higher", "lower": "The lower"}
_SHOWN = {
    "curves": "The curve of the measure",
    "histograms": "The layer's histograms",
    "images": "The task's pictures",
}
_KNOB_ARMS = {"a": "The first arm (a)", "b": "The second arm (b)", "both": "Both arms"}
Row = Callable[[], Sequence[Cell]]


def _help(key: str) -> str:
    return RoundOptions.specs()[key].help


class RoundForm(DraftForm):
    """One form serves every round. `show_round` says which."""

    def __init__(self, writing: LessonWriting) -> None:
        super().__init__(writing)
        self.index = 0
        self.root = ("rounds", 0)
        self.tools: dict[str, ExperimentTools] = {}
        self._recorded: dict[str, Note] = {}
        self._view_with_fields = ""
        top = self.top
        self.add_markdown(top, "Text", ("text",), "What the class reads before it predicts", 3)
        self._question = self.add_markdown(top, "Question", ("question",), "", 2)
        for side, section in zip(SIDES, self.side_by_side(top, 1, 1), strict=True):
            self._add_arm(section, side)
        self._add_answer()
        hint = "Why it comes out so. The class reads this after the race"
        self.add_markdown(top, "Explanation", ("explanation",), hint, 4)
        self._add_view(self.add_fold("A view that shows why"))
        self._add_knob(self.add_fold("A knob to turn after the race"))
        self._add_measures(self.add_fold("Margin, further measures and checks"))
        self._add_rest(self.add_fold("Graphics cards and demonstrations"))
        self.column.addStretch(1)  # It takes all spare height, which would open gaps otherwise.

    @property
    def round(self) -> DraftRound:
        return self.writing.draft.rounds[self.index]

    def show_round(self, index: int) -> None:
        if index != self.index:
            for note in self.problems.values():
                note.say("")
        self.index = index
        self.root = ("rounds", index)
        self.refresh()

    def refresh(self) -> None:
        self._build_view_options()
        super().refresh()
        round = self.round
        self._question.text.setPlaceholderText(drafting.question_of(round))
        for side, note in self._recorded.items():
            recorded = getattr(round, side).recorded
            where = f"{recorded.get('where')}, {recorded.get('when')}" if recorded else ""
            note.say(f"A run is attached ({where})." if recorded else "")
        if self.writing.is_checked:
            self._show_measured()

    # The arms.

    def _add_arm(self, section: Section, side: str) -> None:
        label = f"{'First' if side == 'a' else 'Second'} arm ({side})"
        self.add(section, label, (side, "name"), LineField(label, "Its name, as the class sees it"))
        tools = self.tools[side] = ExperimentTools(self.writing, lambda: (self.round.id, side))
        tools.menu.addSeparator()
        add_action(tools.menu, "Attach a run from another machine…", partial(self._attach, side))
        detach = add_action(tools.menu, "Remove the attached run", partial(self._detach, side))
        tools.menu.aboutToShow.connect(
            lambda: detach.setEnabled(getattr(self.round, side).recorded is not None)
        )
        columns = [
            Column(lambda row: LineField("Key", "train.lr", partial(self._keys, side)), 3),
            Column(lambda row: LineField("Value", "value", partial(self._values, side, row)), 2),
        ]
        field = RowsField("Change a setting", columns)
        help = "The keys in which this arm differs from the lesson's shared settings."
        self.add(section, "Settings", (side, "settings"), field, help, tools.buttons)
        self._recorded[side] = Note()
        section.column.addWidget(self._recorded[side])

    def _experiment(self, side: str) -> Experiment:
        valid = self.writing.checked.rounds.get(self.round.id)
        return valid.arms[SIDES.index(side)].experiment if valid else self.writing.experiment

    def _keys(self, side: str) -> list[str]:
        return list(known_keys(self._experiment(side)))

    def _values(self, side: str, row: Row) -> Sequence[str]:
        return known_keys(self._experiment(side)).get(str(row()[0]).strip(), ())

    def _attach(self, side: str) -> None:
        if path := choose_run(self, "Attach a run"):
            self.writing.attach_run(self.round.id, side, path)

    def _detach(self, side: str) -> None:
        self.writing.document.edit((*self.root, side, "recorded"), None, "removal of attached run")

    # The answer.

    def _add_answer(self) -> None:
        first, second, third = self.side_by_side(self.top, 5, 3, 4)
        self.add(
            first,
            "Measure",
            ("measure",),
            ChoiceField("Measure", lambda: self._measures() | {"": "Another metric…"}),
            _help("measure"),
            write=self._set_measure,
        )
        self.add(second, "Winner", ("wins",), ChoiceField("Winner", _WINS.copy), _help("wins"))
        expected = ChoiceField("Expected answer", lambda: answers_of(self.round))
        self.add(third, "Expected answer", ("expect",), expected, _help("expect"))
        self.measured = Note()
        self.accept_measured = QPushButton("Expect this answer")
        self.accept_measured.clicked.connect(self._accept_measured)
        line = QHBoxLayout()
        line.addWidget(self.measured, 1)
        line.addWidget(self.accept_measured)
        self.column.addLayout(line)
        self.accept_measured.hide()

    def _measures(self) -> dict[str, str]:
        return measures_for(self._experiment("a"), self.writing.known_metrics)

    def _set_measure(self, name: str) -> None:
        if not name:
            question = "The metric's name, as the Curves panel has it, such as val/f1:"
            name, _ = QInputDialog.getText(self, "Another metric", question)
        self.writing.set_measure(self.index, name.strip() or self.round.measure)
        self.refresh()

    def _measure_names(self) -> list[str]:
        return list(self._measures())

    def _show_measured(self) -> None:
        result = self.writing.result_of(self.round)
        answer = None if result is None else result.answer
        self.accept_measured.setVisible(answer not in (None, self.round.expect))
        if result is None:
            self.measured.say("Press Try it and race, to see which answer is measured.", "muted")
            return
        answers = answers_of(self.round)
        if answer is None:
            text, tone = "Your race gave no answer, because a figure is missing.", "error"
        elif self.round.expect == "unknown":
            text, tone = f"Your race measured “{answers[answer]}”.", "answer"
        elif self.round.expect != answer:
            expected = answers.get(self.round.expect)
            text, tone = f"You expect “{expected}”, but measured “{answers[answer]}”.", "error"
        else:
            text, tone = "Your race measured the answer that you expect.", "good"
        if result.failed_checks():
            text, tone = f"{text} Not all of this round's checks held.", "error"
        self.measured.say(text, tone)

    def _accept_measured(self) -> None:
        result = self.writing.result_of(self.round)
        if result is not None and result.answer is not None:
            self.writing.document.edit((*self.root, "expect"), result.answer, "expected answer")

    # What is folded away.

    def _add_view(self, section: Section) -> None:
        views = {"": "None"}
        for entry in sorted(LESSON_VIEWS, key=lambda entry: entry.name):
            views[entry.name] = f"{entry.name}: {entry.title}"  # The manual calls it by its name.
        self.add(section, "View", ("view",), ChoiceField("View", views.copy), _help("view"))
        self._view_options = QFormLayout(horizontalSpacing=8)
        section.column.addLayout(self._view_options)
        self.add_problem(section, ("view_options",))
        first, second = self.side_by_side(section, 1, 1)
        shown = ChoiceField("Beside the loss", _SHOWN.copy)
        self.add(first, "Beside the loss", ("show",), shown, _help("show"))
        layer = LineField("Layer", "The name of a layer", self._layers)
        self.add(second, "Layer", ("layer",), layer, _help("layer"))

    def _layers(self) -> list[str]:
        return [node.id for model in self._experiment("a").models.values() for node in model.nodes]

    def _build_view_options(self) -> None:
        view = self.round.view
        if view == self._view_with_fields:
            return
        self._view_with_fields = view
        self.fields = {at: field for at, field in self.fields.items() if at[0] != "view_options"}
        while self._view_options.rowCount():
            self._view_options.removeRow(0)
        specs = LESSON_VIEWS.get(view).options.specs() if view in LESSON_VIEWS else {}
        for name, spec in specs.items():
            field = _option_field(spec)
            self._view_options.addRow(spec.label, field)
            self.bind(spec.label, ("view_options", name), field)

    def _add_knob(self, section: Section) -> None:
        specs = Knob.specs()
        first, second, third = self.side_by_side(section, 1, 1, 1)
        key = LineField("The knob's key", "Such as train.lr", partial(self._keys, "b"))
        self.add(first, "Key", ("knob", "key"), key, specs["key"].help)
        label = LineField("The knob's label", "Its name for the class")
        self.add(second, "Label", ("knob", "label"), label, specs["label"].help)
        arm = ChoiceField("The arm that the knob changes", _KNOB_ARMS.copy)
        self.add(third, "Changes", ("knob", "arm"), arm, specs["arm"].help)
        values = partial(self._values, "b", lambda: [self.round.knob.key])
        columns = [
            Column(lambda row: LineField("Value", "value", values)),
            Column(lambda row: LineField("Name", "A name for it, if it needs one")),
        ]
        self.add(section, "Values", ("knob", "values"), RowsField("Add a value", columns))
        self.add_markdown(section, "Hint", ("knob", "hint"), specs["hint"].help, 2)

    def _add_measures(self, section: Section) -> None:
        self.add(section, "Margin", ("margin",), LineField("Margin", "0.02"))
        section.column.addWidget(Note(_help("margin")))
        name = Column(lambda row: LineField("Measure", "val/loss", self._measure_names), 3)
        self.add(section, "Further measures", ("also",), RowsField("Add a measure", [name]))
        whose = {choice: choice for choice in Check.specs()["of"].choices}
        columns = [
            name,
            Column(lambda row: ChoiceField("Whose figure", whose.copy), 2, blank="a", caption="of"),
            Column(lambda row: LineField("Above"), 2, caption="above"),
            Column(lambda row: LineField("Below"), 2, caption="below"),
        ]
        help = "Further claims, such as that the accuracy of b ends above 0.75."
        self.add(section, "Checks", ("checks",), RowsField("Add a check", columns), help)

    def _add_rest(self, section: Section) -> None:
        label = "What only a GPU would show"
        self.add(section, label, ("gpu",), LineField(label), _help("gpu"))
        titles = {"": "None", **{entry.name: entry.title for entry in DEMONSTRATIONS}}
        label = "A demonstration in place of the race"
        self.add(section, label, ("demonstration",), ChoiceField(label, titles.copy))


def _option_field(spec: OptionSpec) -> LineField:
    """An empty field leaves the option at its default, which it shows in grey."""
    choices = [
        describe_value(each) for each in ((True, False) if spec.kind is bool else spec.choices)
    ]
    default = cell_of(spec.default) if spec.default else ""
    field = LineField(spec.label, str(default) or spec.help, choices.copy if choices else None)
    field.setToolTip(plain_tooltip(spec.help))
    return field

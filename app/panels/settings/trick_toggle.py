"""One trick's toggle, with its options, its card, its code and its evidence."""

from functools import cached_property, partial
from pkgutil import resolve_name

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget

from app.panels.settings.card_view import CardView, PlayLesson
from app.state.document import Document
from app.widgets.basic import Fold, Link, Note, escape_mnemonics, plain_tooltip
from app.widgets.code_view import CodeView
from app.widgets.option_form import OptionForm, keyed
from app.widgets.sparkline import Sparkline
from workbench_core.errors import InputError
from workbench_core.spec.catalog.places import show_lines
from workbench_core.spec.catalog.trick_entry import TrickEntry, conflicts_of
from workbench_core.spec.catalog.trick_results import TrickStatus
from workbench_core.spec.experiment.formatting import describe_evidence
from workbench_core.spec.protocol.tricks import TrickAvailability

_AUTO = "Automatic: on wherever the device has it."


class TrickToggle(QWidget):
    """One row of the trick list. Its form and its card are made when they are first shown."""

    verdict_requested = Signal(str, bool)
    """The trick's name, and whether a quick verdict will do."""
    study_requested = Signal(str)
    """The trick's name. The user has clicked its verdict."""

    def __init__(self, document: Document, entry: TrickEntry, parent: QWidget) -> None:
        super().__init__(parent)
        self._document = document
        self.entry = entry
        self.play_lesson: PlayLesson | None = None
        self._last_options: dict[str, object] = {}
        self._previewed: object = None
        self.availability: TrickAvailability | None = None
        """None until the service has answered."""
        self.box = QCheckBox(escape_mnemonics(entry.title))
        self.box.setToolTip(plain_tooltip(f"{entry.card.does}\ntricks.{entry.name}"))
        self.box.setMinimumWidth(60)
        self.box.clicked.connect(self._switch)
        self.suggestion = Note()
        self.reason = Note(tone="error")
        self.evidence = Note(tone="good")
        self._options = QWidget(self)
        self._card = QWidget(self)
        self.verdict = Link("Open the study")
        self.verdict.activated.connect(lambda: self.study_requested.emit(entry.name))
        self.helps = QToolButton(autoRaise=True)
        self.helps.setObjectName("helps")
        self.helps.setText("Does it help?")
        self.helps.setAccessibleName(f"Does {entry.title} help?")
        self.helps.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        menu = QMenu(self.helps)
        self.helps.setMenu(menu)
        for text, quick in (
            ("Speed and memory, in under a minute", True),
            ("Quality too, by whole runs on several seeds", False),
        ):
            menu.addAction(text, partial(self.verdict_requested.emit, entry.name, quick))
        self.about = Fold("", self._card)
        self.about.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        self.about.setToolTip("Show what it does, and its plain PyTorch")
        self.about.setAccessibleName(f"About {entry.title}")
        self.about.toggled.connect(self._show_code)
        self.head = QHBoxLayout()
        self.head.setSpacing(0)
        self.head.addWidget(self.box, 1)
        self.head.addWidget(self.helps)
        self.head.addWidget(self.about)
        self.body = QVBoxLayout()
        self.body.setContentsMargins(20, 0, 0, 0)
        notes = (self.reason, self.evidence, self.verdict)
        for widget in (self.suggestion, self._options, *notes, self._card):
            self.body.addWidget(widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(self.head)
        column.addLayout(self.body)
        document.changed.connect(self._redraw)
        self._redraw()

    @cached_property
    def form(self) -> OptionForm:
        form = OptionForm(
            self._document, keyed(f"tricks.{self.entry.name}", self.entry.options.specs())
        )
        column = QVBoxLayout(self._options)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(form)
        self.preview = Sparkline()
        column.addWidget(self.preview)
        self.preview.setVisible(self.entry.preview is not None)
        return form

    @cached_property
    def code(self) -> CodeView:
        column = QVBoxLayout(self._card)
        column.setContentsMargins(0, 2, 0, 6)
        self.card = CardView(self.entry.card, self.play_lesson)
        column.addWidget(self.card)
        code = CodeView(f"Code of {self.entry.title}")
        column.addWidget(code)
        return code

    def show_availability(self, availability: TrickAvailability) -> None:
        self.availability = availability
        self._show_code()
        self._redraw()

    def show_evidence(self, status: TrickStatus | None, other_run: str = "") -> None:
        """`other_run` names the run that the status is from, if the forms differ from that run."""
        if not status or not status["evidence"]:
            self.evidence.say("")
            return
        evidence = status["evidence"]
        if other_run:
            where = "No effect in" if "reason" in evidence else "In"
            self.evidence.say(
                f"{where} the run '{other_run}': {describe_evidence(evidence)}", "muted"
            )
        elif status["effective"]:
            self.evidence.say(f"✓ In this run: {describe_evidence(evidence)}", "good")
        elif "reason" in evidence:
            self.evidence.say(f"✗ No effect in this run. {evidence['reason']}", "error")
        else:
            self.evidence.say(f"Nothing yet: {describe_evidence(evidence)}", "muted")

    def _show_code(self) -> None:
        if self.about.isChecked():
            lines = show_lines(self.availability.code) if self.availability else ""
            self.code.show_text(lines or "# Its lines appear once it can run.")
            self.code.fit(14)

    def _switch(self, on: bool) -> None:
        value: object = on
        if on and self._last_options:
            value = self._last_options
        try:
            self._document.edit({f"tricks.{self.entry.name}": value}, self.entry.title)
        except InputError as error:
            self.box.setChecked(not on)
            self.reason.say(str(error), "error")

    def _redraw(self) -> None:
        experiment = self._document.experiment
        if self.entry.name not in experiment.catalog:
            return
        options = experiment.tricks.get(self.entry.name)
        on = options is not None
        is_auto = self.entry.name in experiment.auto_tricks
        is_available = self.availability is not None and self.availability.available
        self.box.setChecked(on or (is_auto and is_available))
        self._options.setVisible(on and bool(self.entry.options.specs()) and bool(self.form.fields))
        if options is not None:
            self._last_options = options.to_table()
            if self.entry.preview and options != self._previewed:
                self._previewed = options
                self.preview.show_curve(*resolve_name(self.entry.preview)(options))
        reason = self._conflict() or self._service_reason(on)
        if is_auto:
            reason = f"{_AUTO} {reason}".strip()
        self.reason.say(reason, "error" if on else "muted")

    def _conflict(self) -> str:
        """Why it cannot be used together with a trick that is on, if that is so."""
        experiment = self._document.experiment
        text = ""
        for other, why in conflicts_of(self.entry.name, experiment.catalog).items():
            if other in experiment.tricks:
                text = f"Not together with '{experiment.catalog.get(other).title}': {why}"
        return text

    def _service_reason(self, on: bool) -> str:
        """Why it is unavailable. The warnings of an available trick count only while it is on."""
        if self.availability is None or (self.availability.available and not on):
            return ""
        return self.availability.reason

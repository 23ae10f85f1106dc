"""One trick's toggle, with its options, its card, its code and its evidence."""

from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget

from app.state.document import Document
from app.widgets.basic import Fold, Note, plain_tooltip
from app.widgets.code_view import CodeView
from app.widgets.option_form import OptionForm, keyed
from app.widgets.sparkline import Sparkline
from workbench_core.errors import InputError
from workbench_core.spec.catalog.places import show_lines
from workbench_core.spec.catalog.tricks import TrickEntry, conflicts_of
from workbench_core.spec.experiment.formatting import describe_evidence


class TrickToggle(QWidget):
    """The form and the card are made when first shown: there are dozens of toggles."""

    verdict_wanted = Signal(str, bool)
    """The trick's name, and whether a quick answer will do."""

    def __init__(self, document: Document, entry: TrickEntry) -> None:
        super().__init__()
        self._document, self.entry = document, entry
        self._last_options: dict[str, Any] = {}
        self._previewed: object = None
        self.answer: dict[str, Any] = {"available": True, "reason": "", "code": {}}
        self.box = QCheckBox(entry.title.replace("&", "&&"))
        self.box.setToolTip(plain_tooltip(f"{entry.card.does}\ntricks.{entry.name}"))
        self.box.setMinimumWidth(60)
        self.box.clicked.connect(self._switch)
        self.reason, self.evidence = Note(tone="error"), Note(tone="good")
        self._options, self._card = QWidget(self), QWidget(self)
        self.verdict, self.helps = Note(), QToolButton(autoRaise=True)
        self.helps.setObjectName("helps")
        self.helps.setText("Does it help?")
        self.helps.setAccessibleName(f"Does {entry.title} help?")
        self.helps.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.helps.setMenu(menu := QMenu(self.helps))
        for text, quick in (
            ("Speed and memory, in under a minute", True),
            ("Quality too, by whole runs on several seeds", False),
        ):
            menu.addAction(text, partial(self.verdict_wanted.emit, entry.name, quick))
        self.about = Fold("", self._card)
        self.about.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        self.about.setToolTip("Its card, and its plain PyTorch")
        self.about.setAccessibleName(f"About {entry.title}")
        self.about.toggled.connect(self._show_code)
        self.head = QHBoxLayout()
        self.head.setSpacing(0)
        self.head.addWidget(self.box, 1)
        self.head.addWidget(self.helps)
        self.head.addWidget(self.about)
        self.body = QVBoxLayout()
        self.body.setContentsMargins(20, 0, 0, 0)
        for widget in (self._options, self.reason, self.evidence, self.verdict, self._card):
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
        card, column = self.entry.card, QVBoxLayout(self._card)
        column.setContentsMargins(0, 2, 0, 6)
        column.addWidget(Note(card.does, ""))
        for heading, text in (
            ("Helps", card.helps),
            ("Hurts", card.hurts),
            ("The trap", card.trap),
        ):
            column.addWidget(Note(text and f"{heading}: {text}"))
        column.addWidget(code := CodeView(f"Code of {self.entry.title}"))
        return code

    def matches(self, words: list[str]) -> bool:
        entry = self.entry
        text = " ".join(
            [entry.name, entry.title, entry.group, entry.card.does, *entry.options.specs()]
        )
        choices = (
            str(choice) for spec in entry.options.specs().values() for choice in spec.choices
        )
        return (
            all(word in f"{text} {' '.join(choices)}".lower() for word in words) if words else True
        )

    def show_availability(self, answer: dict[str, Any]) -> None:
        self.answer = answer
        self._show_code()
        self._redraw()

    def show_evidence(self, report: dict[str, Any] | None) -> None:
        if not report or not report["evidence"]:
            self.evidence.say("")
        elif report["effective"]:
            self.evidence.say(f"✓ In this run: {describe_evidence(report['evidence'])}", "good")
        elif "reason" in report["evidence"]:
            self.evidence.say(f"✗ No effect in this run. {report['evidence']['reason']}", "error")
        else:
            self.evidence.say(f"Nothing yet: {describe_evidence(report['evidence'])}", "muted")

    def _show_code(self) -> None:
        if self.about.isChecked():
            self.code.show_text(
                show_lines(self.answer["code"]) or "# Its lines appear once it can run."
            )
            self.code.fit(14)

    def _switch(self, on: bool) -> None:
        value = (self._last_options or True) if on else False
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
        self.box.setChecked(on := options is not None)
        self._options.setVisible(on and bool(self.entry.options.specs()) and bool(self.form.fields))
        if options is not None:
            self._last_options = options.to_table()
            if self.entry.preview and options != self._previewed:
                self._previewed = options
                self.preview.show_curve(*resolve_name(self.entry.preview)(options))
        reason = self.answer["reason"] if on or not self.answer["available"] else ""
        for other, why in conflicts_of(self.entry.name, experiment.catalog).items():
            if other in experiment.tricks:
                reason = f"Not beside '{experiment.catalog.get(other).title}': {why}"
        self.reason.say(reason, "error" if on else "muted")

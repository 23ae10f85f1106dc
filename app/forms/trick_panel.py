"""One toggle for each trick in the catalog, with its options, its card and its evidence."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QVBoxLayout, QWidget

from app.document import Document
from app.forms.option_form import OptionForm, keyed
from app.widgets import Fold, Note, ScrollingPanel, plain_tooltip
from workbench_core.catalog.tricks import TRICKS, TrickEntry
from workbench_core.errors import InputError
from workbench_core.experiment.wording import describe_evidence


class TrickToggle(QWidget):
    def __init__(self, document: Document, entry: TrickEntry) -> None:
        super().__init__()
        self._document, self._entry = document, entry
        self._last_options: dict[str, Any] = {}
        self._answer: dict[str, Any] = {"available": True, "reason": ""}
        self.box = QCheckBox(entry.title)
        self.box.setToolTip(plain_tooltip(entry.card.does))
        self.box.clicked.connect(self._switch)
        self.form = OptionForm(document, keyed(f"tricks.{entry.name}", entry.options.specs()))
        self.reason, self.evidence = Note(tone="error"), Note(tone="good")
        self.code = Note(tone="code")
        card = self._card()
        self.about = Fold("About", card)
        self.about.setAccessibleName(f"About {entry.title}")
        head = QHBoxLayout()
        head.addWidget(self.box, 1)
        head.addWidget(self.about)
        body = QVBoxLayout()
        body.setContentsMargins(20, 0, 0, 0)
        for widget in (self.form, self.reason, self.evidence, card):
            body.addWidget(widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(head)
        column.addLayout(body)
        document.changed.connect(self._redraw)
        self._redraw()

    def show_availability(self, answer: dict[str, Any]) -> None:
        self._answer = answer
        self.code.say("\n".join(answer["code"].values()))
        self._redraw()

    def show_evidence(self, report: dict[str, Any] | None) -> None:
        if not report or not report["evidence"]:
            self.evidence.say("")
        elif report["effective"]:
            self.evidence.say(f"✓ In this run: {describe_evidence(report['evidence'])}", "good")
        else:
            text = f"✗ No effect in this run. {describe_evidence(report['evidence'])}"
            self.evidence.say(text, "error")

    def _card(self) -> QWidget:
        card, widget = self._entry.card, QWidget(self)
        column = QVBoxLayout(widget)
        column.setContentsMargins(0, 2, 0, 6)
        column.addWidget(Note(card.does, ""))
        for text in (f"Helps: {card.helps}", f"Hurts: {card.hurts}", f"The trap: {card.trap}"):
            column.addWidget(Note(text))
        column.addWidget(self.code)
        return widget

    def _switch(self, on: bool) -> None:
        value = (self._last_options or True) if on else False
        try:
            self._document.edit({f"tricks.{self._entry.name}": value}, self._entry.title)
        except InputError as error:
            self.box.setChecked(not on)
            self.reason.say(str(error), "error")

    def _redraw(self) -> None:
        options = self._document.experiment.tricks.get(self._entry.name)
        on, available = options is not None, self._answer["available"]
        if options is not None:
            self._last_options = options.to_table()
        self.box.setChecked(on)
        self.form.setVisible(on and bool(self.form.fields))
        reason = self._answer["reason"] if on or not available else ""
        self.reason.say(reason, "error" if on else "muted")


class TrickPanel(ScrollingPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.toggles = {entry.name: TrickToggle(document, entry) for entry in TRICKS}
        self.column.setSpacing(3)
        for group in dict.fromkeys(entry.group for entry in TRICKS):
            self.column.addWidget(Note(group, "heading"))
            for entry in TRICKS:
                if entry.group == group:
                    self.column.addWidget(self.toggles[entry.name])
            self.column.addSpacing(6)
        self.column.addStretch()

    def show_availability(self, answers: list[dict[str, Any]]) -> None:
        for answer in answers:
            self.toggles[answer["name"]].show_availability(answer)

    def show_evidence(self, reports: dict[str, Any]) -> None:
        for name, toggle in self.toggles.items():
            toggle.show_evidence(reports.get(name))

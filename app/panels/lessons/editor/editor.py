"""Puts the outline, the forms and the preview side by side, under a bar of commands."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QMenu,
    QMessageBox,
    QPushButton,
    QSplitter,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from app.panels.lessons.authoring import Authoring
from app.panels.lessons.editor.draft_menu import list_drafts
from app.panels.lessons.editor.form import DraftForm
from app.panels.lessons.editor.lesson_form import LessonForm
from app.panels.lessons.editor.outline import Outline
from app.panels.lessons.editor.preview import Preview
from app.panels.lessons.editor.round_form import RoundForm
from app.state.lesson_writing import LessonWriting
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import Note
from workbench_core.lessons.draft import Place

_AFTER_THE_RACE = ("explanation", "expect", "knob")
"""The keys of a round whose effect the preview shows on its second tab."""


class LessonEditor(QWidget):
    """Shows `Workbench.lesson_draft`, while there is one."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._document = document = workbench.lesson_draft
        self.writing = writing = LessonWriting(workbench)
        self.authoring = Authoring(workbench, self)
        self.outline = Outline(writing)
        self.lesson_form = LessonForm(writing)
        self.round_form = RoundForm(writing)
        self.preview = Preview(writing)
        self.status = Note()
        self.drafts = QPushButton("Drafts")
        self.drafts.setMenu(QMenu(self.drafts))
        self.drafts.menu().aboutToShow.connect(self._fill_draft_menu)
        self.try_it = QPushButton("Try it")
        self.try_it.setToolTip("Play the lesson from this round on, as a student would")
        self.try_it.clicked.connect(lambda: writing.try_out(self.outline.round_index or 0))
        self.hand_out = QPushButton("Hand out…")
        self.hand_out.setToolTip("Save the lesson as the one file that students open (Ctrl+S)")
        self.hand_out.clicked.connect(self._hand_out)
        self._forms = QStackedWidget()
        self._lay_out()

        for signal in (document.changed, document.raced, writing.checked_changed):
            signal.connect(self._refresh)
        self.outline.chosen.connect(self._refresh)
        document.replaced.connect(self._on_replaced)
        document.stored.connect(self._show_status)
        document.hand_out_requested.connect(self._hand_out)
        writing.place_requested.connect(self._show_place)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow_focus)
        self._on_replaced()

    @property
    def form(self) -> DraftForm:
        return self.lesson_form if self.outline.round_index is None else self.round_form

    def _lay_out(self) -> None:
        title = Note("Lesson editor", "title")
        title.setWordWrap(False)
        head = QHBoxLayout()
        head.addWidget(title)
        head.addSpacing(12)
        head.addWidget(self.status, 1)
        for button in (self.drafts, self.try_it, self.hand_out):
            head.addWidget(button)
        self._forms.addWidget(self.lesson_form)
        self._forms.addWidget(self.round_form)
        body = QSplitter(childrenCollapsible=False, handleWidth=8)
        for index, (pane, share) in enumerate(
            ((self.outline, 0), (self._forms, 3), (self.preview, 2))
        ):
            body.addWidget(pane)
            body.setStretchFactor(index, share)
        body.setSizes([200, 720, 410])
        column = QVBoxLayout(self)
        column.setContentsMargins(14, 8, 14, 10)
        column.addLayout(head)
        column.addWidget(body, 1)

    def _on_replaced(self) -> None:
        if self._document.draft is not None:
            self.preview.forget()
            self.preview.setCurrentIndex(0)
            self._refresh()
            self.outline.choose(None)
            self.setFocusProxy(self.lesson_form.fields["title",])
            self._show_status()

    def _refresh(self) -> None:
        if self._document.draft is None:
            return
        self.outline.refresh()
        index = self.outline.round_index
        if index is None:
            self.lesson_form.refresh()
        else:
            self.round_form.show_round(index)
        self._forms.setCurrentWidget(self.form)
        self.setFocusProxy(self.outline.list)
        self.preview.show_round(index or 0)

    def _show_status(self) -> None:
        document = self._document
        if document.failure:
            self.status.say(f"The draft is NOT saved. {document.failure}", "error")
        elif document.handed_out:
            self.status.say(f"Handed out as {document.handed_out}", "good")
        elif document.is_on_disk:
            self.status.say("The draft is saved.", "muted")
        else:
            self.status.say("A draft is saved as you type.", "muted")

    def _show_place(self, place: Place) -> None:
        if place[:1] != ("rounds",):
            self.outline.choose(None)
        elif len(place) > 1:
            self.outline.choose(int(place[1]))
        else:
            return  # The list of rounds has changed, which the outline shows.
        self.form.reveal(place)

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        """The preview shows the screen on which the text that is being typed appears."""
        if new is None or not self._forms.isAncestorOf(new):
            return
        for place, field in self.form.fields.items():
            if field.isAncestorOf(new):
                self.preview.setCurrentIndex(1 if place[0] in _AFTER_THE_RACE else 0)

    def _hand_out(self) -> None:
        if self._document.draft is not None and (lesson := self.writing.finished_lesson()):
            draft = self.writing.draft
            self.authoring.save(
                lesson,
                self.writing.suggested_file_name(),
                lambda path: self._document.note_handed_out(draft, path),
            )

    def _fill_draft_menu(self) -> None:
        menu = self.drafts.menu()
        list_drafts(menu, self._document)
        menu.addSeparator()
        add_action(menu, "Start a new lesson", self.writing.new)
        add_action(menu, "Discard this draft…", self._discard)

    def _discard(self) -> None:
        text = "Delete this draft for good? A lesson file that you have handed out stays."
        box = QMessageBox(QMessageBox.Icon.Warning, "Discard the draft", text, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        buttons = QMessageBox.StandardButton
        box.setStandardButtons(buttons.Discard | buttons.Cancel)
        box.setDefaultButton(buttons.Cancel)
        answer = box.exec()
        box.deleteLater()
        if answer == buttons.Discard:
            self._document.discard()
            self._workbench.navigation.switch("Start")

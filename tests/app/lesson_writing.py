"""Writes a lesson in the editor, as a teacher does."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QMessageBox


class Teacher:
    """Works the lesson editor of the window that the driver has opened last."""

    def __init__(self, driver):
        self.driver = driver
        self.window = driver.window
        self.workbench = driver.workbench

    @property
    def editor(self):
        return self.window.panels["Lesson editor"].editor

    @property
    def draft(self):
        return self.workbench.lesson_draft.draft

    def choose_in_menu(self, text):
        """Triggers an entry of the Lessons menu."""
        actions = self.window.panels["Lesson"].menu.actions()
        (action,) = [each for each in actions if each.text().replace("&", "") == text]
        assert action.isEnabled()
        action.trigger()

    def press_in_banner(self, text):
        (button,) = [each for each in self.window.banner.action_buttons if each.text() == text]
        self.driver.click(button)

    def show_round(self, index):
        """None shows the lesson's own fields."""
        self.editor.outline.choose(index)

    def field(self, *place):
        return self.editor.form.fields[place]

    def type(self, place, text):
        """Replaces the text of the field at a place such as `"title"` or `"a.name"`."""
        self.type_into(self.field(*place.split(".")), text)

    def type_into(self, field, text):
        field.text.selectAll()
        if text.isascii() and "\n" not in text:
            self.driver.qtbot.keyClicks(field.text, text)
        elif isinstance(field.text, QLineEdit):
            field.text.insert(text)
        else:
            field.text.insertPlainText(text)
        if isinstance(field.text, QLineEdit) and field.text.completer():
            self.driver.qtbot.keyClick(field.text.completer().popup(), Qt.Key.Key_Escape)

    def pick(self, place, value):
        choice = self.field(*place.split(".")).choice
        choice.setCurrentIndex(choice.values().index(value))
        choice.activated.emit(choice.currentIndex())

    def add_row(self, place, *texts):
        """Adds a row to a table such as `"b.settings"`."""
        field = self.field(*place.split("."))
        field.add.click()
        rows = self.draft.value_at((*self.editor.form.root, *place.split(".")))
        for cell, text in zip(field.cells[len(rows) - 1], texts, strict=False):
            self.type_into(cell, text)

    def write_round(self, question, names, settings, **choices):
        """Fills in the round on show. `settings` are those of the second arm."""
        self.type("question", question)
        self.type("a.name", names[0])
        self.type("b.name", names[1])
        for key, value in settings.items():
            self.add_row("b.settings", key, str(value))
        for place, value in choices.items():
            self.pick(place, value)

    def wait_for_the_check(self):
        self.driver.wait(lambda: self.editor.writing.is_checked)

    def hand_out(self, path, files=None):
        """`files` is the answer to "Put them in?", which a lesson on the teacher's data asks."""
        fillers = [self.driver.choosing(path)]
        if files is not None:
            fillers.insert(0, lambda box: box.button(QMessageBox.StandardButton[files]).click())
        self.driver.will_fill(*fillers)
        self.driver.click(self.editor.hand_out)
        self.driver.wait(lambda: self.workbench.lesson_draft.handed_out == str(path))

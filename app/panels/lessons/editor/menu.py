"""The entries of the Lessons menu that lead to the editor."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from app.panels.lessons.editor.draft_menu import list_drafts
from app.state.navigation import LESSON_EDITOR
from app.state.workbench import Workbench
from app.widgets.actions import add_action


def add_writing_entries(
    menu: QMenu, owner: QWidget, workbench: Workbench, add_player_action: Callable[[str], object]
) -> None:
    """`owner` is the parent of their dialogs.

    `add_player_action` takes a text, and adds the entry that edits the lesson in the player.
    """
    navigation = workbench.navigation
    document = workbench.lesson_draft

    def choose_and_edit() -> None:
        kinds = "Lessons (*.lesson)"
        name, _ = QFileDialog.getOpenFileName(owner, "Edit a lesson", "", kinds)
        if name:
            navigation.edit_lesson_requested.emit(Path(name))

    add = partial(add_action, menu)
    add("&New lesson", lambda: navigation.edit_lesson_requested.emit(None))
    add_player_action("&Edit this lesson")
    add("Edit a lesson &file…", choose_and_edit)
    add("&Save the comparison as a lesson…", navigation.save_as_lesson_requested.emit)
    add("Add the co&mparison as a round", navigation.add_round_requested.emit)
    drafts = menu.addMenu("Drafts")
    drafts.aboutToShow.connect(partial(list_drafts, drafts, document))
    back = add("Back to the lesson ed&itor", partial(navigation.switch, LESSON_EDITOR), "Ctrl+8")
    back.setEnabled(False)
    document.replaced.connect(lambda: back.setEnabled(document.draft is not None))

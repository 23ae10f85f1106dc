"""Lists the stored drafts in a menu."""

from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QMenu

from app.state.lesson_draft import LessonDraft
from app.widgets.actions import add_action
from app.widgets.basic import escape_mnemonics


def list_drafts(menu: QMenu, document: LessonDraft) -> None:
    """Replaces the menu's entries by one for each draft that no window has open."""
    menu.clear()
    for stored in document.others():
        state = "handed out" if stored.is_finished else "unfinished"
        when = datetime.fromtimestamp(stored.modified).strftime("%Y-%m-%d %H:%M")
        text = escape_mnemonics(f"{' '.join(stored.title.split())[:60]} ({state}, {when})")
        add_action(menu, text, partial(document.resume, stored.folder))
    if menu.isEmpty():
        menu.addAction("No other drafts").setEnabled(False)

"""The Help page, which fills the window and gives it back as it was."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.panels.help.manual import Manual, Place
from app.state.workbench import Workbench
from app.widgets.theme import LIGHT, Theme

if TYPE_CHECKING:
    from app.panels.help.browser import ManualBrowser

_FIRST_PAGE = Place("docs/window.md")


class HelpPage(QWidget):
    """Holds the browser, which is built when the manual is first opened."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._navigation = workbench.navigation
        self._theme = LIGHT
        self._is_built = False
        self._came_from = self._navigation.workspace
        self.write_keys: Callable[[], str] = str
        """Returns the page of keys. The window sets this, since only it knows every action."""
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._navigation.switched.connect(self._on_switch)
        self._navigation.help_requested.connect(self.open)

    @cached_property
    def browser(self) -> "ManualBrowser":
        from app.panels.help.browser import ManualBrowser

        self._is_built = True
        browser = ManualBrowser(Manual(self.write_keys))
        browser.set_theme(self._theme)
        browser.closed.connect(self.toggle)
        self._column.addWidget(browser)
        self.setFocusProxy(browser)
        browser.show()
        # Pictures and anchors are placed for the page's width, so it must have that now.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        browser.reader.open(_FIRST_PAGE)
        return browser

    def open(self, link: str) -> None:
        """Show a page of `docs/`, such as `window.md#studies`."""
        self._navigation.switch("Help")
        self.browser.reader.open(_FIRST_PAGE.follow(link))

    def toggle(self) -> None:
        """Show the manual where it was left, or go back to the workspace that it replaced."""
        is_open = self._navigation.workspace == "Help"
        self._navigation.switch(self._came_from if is_open else "Help")

    def search(self) -> None:
        self._navigation.switch("Help")
        self.browser.begin_search()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self._is_built:
            self.browser.set_theme(theme)

    def _on_switch(self, workspace: str) -> None:
        if workspace == "Help":
            self.browser.setFocus()
        else:
            self._came_from = workspace

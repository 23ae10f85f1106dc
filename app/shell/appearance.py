"""Paints the window in a theme, and switches presentation mode on and off."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QObject, Qt
from PySide6.QtGui import QGuiApplication

from app.shell.docks import PAGES
from app.widgets.code_view import CodeView
from app.widgets.theme import DARK, LIGHT, THEMES, Theme, apply_theme, enlarged, style_sheet
from workbench_core.site_defaults import site_defaults

if TYPE_CHECKING:
    from app.shell.window import MainWindow


class Appearance(QObject):
    def __init__(self, window: "MainWindow") -> None:
        """Make it before the panels, which take their colours from the palette."""
        super().__init__(window)
        self._window = window
        self._before: QByteArray | None = None
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        chosen = str(window.settings.value("theme") or site_defaults().theme)
        self.theme = THEMES.get(chosen, DARK if system_is_dark else LIGHT)
        apply_theme(self.theme)

    @property
    def presenting(self) -> bool:
        return self._before is not None

    @property
    def geometry(self) -> QByteArray:
        """To open with next time."""
        return self._before or self._window.saveGeometry()

    def set_theme(self, theme: Theme) -> None:
        self._window.settings.setValue("theme", theme.name)
        self.theme = theme
        apply_theme(theme)
        self.paint()

    def present(self, on: bool) -> None:
        window = self._window
        if on == self.presenting:
            return
        if self._before is None:
            self._before = window.saveGeometry()
            window.docks.present(True)  # First, while the user's layout still has its sizes.
            window.showFullScreen()
            window.setGeometry(window.screen().geometry())  # Where no window manager does it.
            self.paint()
            window.docks.restore()
        else:
            before, self._before = self._before, None
            self.paint()
            window.showNormal()
            window.restoreGeometry(before)
            window.docks.present(False)
        window.menus.present.setChecked(on)
        window.menus.leave.setEnabled(on)
        self.follow_workspace()

    def follow_workspace(self) -> None:
        window = self._window
        on_a_page = window.docks.workspace in PAGES
        window.menus.toolbar.setVisible(not (self.presenting and on_a_page))
        window.statusBar().setVisible(not on_a_page)

    def paint(self) -> None:
        window, theme = self._window, self.theme
        large = enlarged(theme, window.screen().size().height()) if self.presenting else theme
        window.setStyleSheet(style_sheet(large))
        window.status.split.theme = theme
        for part in (window.menus, window.model, window.audit, window.race, window.predict):
            part.set_theme(theme)
        window.bench.set_theme(theme)
        window.classroom.set_theme(large)
        for view in window.views:
            view.set_theme(large if view.property("presented") else theme)
        for code in window.findChildren(CodeView):
            code.restyle()

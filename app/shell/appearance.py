"""Paints the window in a theme, and switches presentation mode on and off."""

from PySide6.QtCore import QByteArray, QObject, QSettings, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMainWindow

from app.shell.docks import Docks
from app.shell.panel_spec import Panels
from app.widgets.code_view import CodeView
from app.widgets.theme import DARK, LIGHT, THEMES, Theme, apply_theme, enlarged, style_sheet
from workbench_core.site_defaults import site_defaults


def saved_theme(settings: QSettings) -> Theme:
    """The user's choice, or else the site's, or else the one that suits the desktop."""
    name = str(settings.value("theme") or site_defaults().theme)
    desktop_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return THEMES.get(name, DARK if desktop_is_dark else LIGHT)


class Appearance(QObject):
    """The window's theme, and whether it is in presentation mode."""

    painted = Signal(object)
    """The `Theme`, for the parts of the window that are not panels."""
    presenting_changed = Signal(bool)

    def __init__(
        self, window: QMainWindow, settings: QSettings, panels: Panels, docks: Docks
    ) -> None:
        super().__init__(window)
        self._window = window
        self._settings = settings
        self._panels = panels
        self._docks = docks
        self._geometry_before_presenting: QByteArray | None = None
        self.theme = saved_theme(settings)

    @property
    def presenting(self) -> bool:
        return self._geometry_before_presenting is not None

    @property
    def normal_geometry(self) -> QByteArray:
        """The window's size and position outside presentation mode."""
        return self._geometry_before_presenting or self._window.saveGeometry()

    def set_theme(self, theme: Theme) -> None:
        self._settings.setValue("theme", theme.name)
        self.theme = theme
        apply_theme(theme)
        self.paint()

    def present(self, on: bool) -> None:
        if on == self.presenting:
            return
        if on:
            self._enter_presentation()
        else:
            self._leave_presentation()
        self.presenting_changed.emit(on)

    def paint(self) -> None:
        presented_theme = self.theme
        if self.presenting:
            presented_theme = enlarged(self.theme, self._window.screen().size().height())
        sheet = style_sheet(presented_theme)
        if sheet != self._window.styleSheet():  # Setting it styles every widget again.
            self._window.setStyleSheet(sheet)
        self.painted.emit(self.theme)
        self._panels.set_theme(self.theme, presented_theme)
        for code in self._window.findChildren(CodeView):
            code.restyle()

    def _enter_presentation(self) -> None:
        window = self._window
        self._geometry_before_presenting = window.saveGeometry()
        self._docks.present(True)  # First, while the user's layout still has its sizes.
        window.showFullScreen()
        window.setGeometry(window.screen().geometry())  # In case there is no window manager.
        self.paint()
        self._docks.restore()

    def _leave_presentation(self) -> None:
        geometry = self.normal_geometry
        self._geometry_before_presenting = None
        self.paint()
        self._window.showNormal()
        self._window.restoreGeometry(geometry)
        self._docks.present(False)

"""The sample browser: a page of samples with their targets, as pictures or as rows."""

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt
from PySide6.QtGui import (
    QHideEvent,
    QShortcut,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QSpinBox,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.data.sample_dialog import SampleDialog
from app.panels.data.sample_drawing import legend_of
from app.panels.data.sample_views import SampleGrid, SampleRows
from app.panels.data.wording import SPLIT_TITLES
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Line, Note, smaller_font
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.protocol.samples import SamplePage


class SamplesPanel(QWidget):
    """Filters and page controls, above the page."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._reading = workbench.reading
        self._pages = pages = workbench.sample_pages
        self._theme = LIGHT
        self.split = Choice("Split")
        self.split.setMinimumContentsLength(9)
        self.classes = Choice("Class")
        self.classes.setMinimumContentsLength(11)
        self.overlay = QCheckBox("Masks and boxes")
        self.overlay.setChecked(True)
        self.position = Line("muted")
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.previous = self._page_button("Previous page", Qt.ArrowType.LeftArrow, "PgUp", -1)
        self.next = self._page_button("Next page", Qt.ArrowType.RightArrow, "PgDown", 1)
        self.page_number = QSpinBox(prefix="Page ")
        self.page_number.setKeyboardTracking(False)
        self.page_number.setAccessibleName("Page")
        self.page_number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.message = Note()
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.grid = SampleGrid()
        self.rows = SampleRows()
        self.legend = Note(tone="plain")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.dialog = SampleDialog(pages, self)
        self._hint = Note("Double-click a sample, or press Return, to see it large.")
        self._hint.setFont(smaller_font(self.font()))
        self._views = QStackedWidget()
        self._lay_out()
        for choice in (self.split, self.classes):
            choice.activated.connect(self._filter)
        for view in (self.grid, self.rows):
            view.activated.connect(self._enlarge)
        self.overlay.toggled.connect(self._redraw)
        self.page_number.valueChanged.connect(lambda number: pages.go_to(number - 1))
        self._reading.changed.connect(self._show_message)
        pages.changed.connect(self._redraw)
        self._redraw()

    def set_theme(self, theme: Theme) -> None:
        self._theme = self.dialog.drawing.theme = theme
        self._redraw()

    def showEvent(self, event: QShowEvent) -> None:
        self._pages.watch(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self._pages.watch(False)

    def _page_button(self, name: str, arrow: Qt.ArrowType, key: str, step: int) -> QToolButton:
        button = QToolButton()
        button.setArrowType(arrow)
        button.setAccessibleName(name)
        button.setToolTip(f"{name} ({key})")
        button.clicked.connect(lambda: self._pages.go_to(self._pages.number + step))
        shortcut = QShortcut(key, self, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
        shortcut.setWhatsThis(name)  # Help lists the keys by this.
        shortcut.activated.connect(button.click)
        return button

    def _lay_out(self) -> None:
        for view in (self.message, self.grid, self.rows):
            self._views.addWidget(view)
        controls = QHBoxLayout()
        for widget in (self.split, self.classes, self.overlay):
            controls.addWidget(widget)
        controls.addWidget(self.position, 1)
        for control in (self.previous, self.page_number, self.next):
            controls.addWidget(control)
        column = QVBoxLayout(self)
        column.setContentsMargins(10, 8, 10, 8)
        column.addLayout(controls)
        column.addWidget(self._views, 1)
        column.addWidget(self.legend)
        column.addWidget(self._hint)

    def _filter(self) -> None:
        self._pages.filter(self.split.currentData(), self.classes.currentData())

    def _enlarge(self, index: QModelIndex) -> None:
        if self._pages.page is not None:
            self._pages.enlarge(self._pages.page.start + index.row())

    def _redraw(self) -> None:
        page = self._pages.page
        self._show_filters()
        self._show_position()
        self.legend.say(legend_of(page.samples, page.classes) if page else "")
        self.overlay.setVisible(bool(self.legend.text()))
        self._hint.setVisible(page is not None and bool(page.samples))
        if page is None or not page.samples:
            self._views.setCurrentWidget(self.message)
            self._show_message()
        elif _suits_rows(page):
            self.rows.show_page(page)
            self.rows.scrollToTop()
            self._views.setCurrentWidget(self.rows)
        else:
            self.grid.show_page(page, self._theme, self.overlay.isChecked())
            self._views.setCurrentWidget(self.grid)

    def _show_message(self) -> None:
        if self._reading.refusal is not None:
            text = "The samples appear here once the data can be read. See the Data panel."
        elif self._pages.error is not None:
            text = str(self._pages.error)
        elif self._pages.page is not None:
            text = "No sample of this split has this class."
        else:
            text = "Reading the samples…"
        self.message.setText(text)

    def _show_filters(self) -> None:
        summary = self._reading.summary
        splits = [name for name, count in summary.samples.items() if count] if summary else []
        classes = summary.classes if summary else []
        titles = {name: SPLIT_TITLES[name].capitalize() for name in splits}
        _offer(self.split, "All splits", titles, self._pages.split)
        _offer(
            self.classes, "All classes", {name: name for name in classes}, self._pages.class_name
        )
        self.split.setEnabled(bool(splits))
        self.classes.setVisible(bool(classes))

    def _show_position(self) -> None:
        pages, page = self._pages, self._pages.page
        self.position.setText("")
        if page is not None and page.samples:
            last = page.start + len(page.samples)
            self.position.setText(f"{page.start + 1:,} to {last:,} of {page.total:,}")
        with QSignalBlocker(self.page_number):
            self.page_number.setRange(1, pages.count)
            self.page_number.setSuffix(f" of {pages.count}")
            self.page_number.setValue(pages.number + 1)
        self.previous.setEnabled(page is not None and pages.number > 0)
        self.next.setEnabled(pages.number + 1 < pages.count)


def _suits_rows(page: SamplePage) -> bool:
    has_pictures = any(sample.image or sample.signal for sample in page.samples)
    return not has_pictures and any(sample.cells for sample in page.samples)


def _offer(choice: Choice, everything: str, titles: dict[str, str], current: str | None) -> None:
    """Fill a filter. Its first entry, called `everything`, has the value None."""
    values = [None, *titles]
    if values != choice.values():
        choice.clear()
        choice.addItem(everything, None)
        for value, title in titles.items():
            choice.addItem(title, value)
    choice.setCurrentIndex(values.index(current) if current in titles else 0)

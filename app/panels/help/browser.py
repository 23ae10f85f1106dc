"""The manual with its contents, its search, and buttons to go back and forward."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from app.panels.help.manual import Manual, Place
from app.panels.help.reader import Reader
from app.panels.help.search import Hit, search, words_of
from app.widgets.actions import name_icon, paint_icon
from app.widgets.basic import Line, Note
from app.widgets.card_list import Card, CardList
from app.widgets.theme import Theme

_Key = QKeySequence.StandardKey
_PLACE = Qt.ItemDataRole.UserRole
_TYPING_PAUSE_MS = 150
_MOUSE_STEPS = {Qt.MouseButton.BackButton: -1, Qt.MouseButton.ForwardButton: 1}


class Contents(QTreeWidget):
    """Every page. The one on show is unfolded into its sections."""

    chosen = Signal(object)
    """A `Place`."""

    def __init__(self, manual: Manual) -> None:
        super().__init__()
        self._manual = manual
        self._items: dict[str, QTreeWidgetItem] = {}
        self._unfolded: QTreeWidgetItem | None = None
        self.setAccessibleName("Contents")
        self.setHeaderHidden(True)
        self.setIndentation(14)
        for title, pages in manual.contents():
            if len(pages) == 1:
                self._items[pages[0]] = _add_item(self, title, Place(pages[0]))
                continue
            group = _add_item(self, title, Place(pages[0]))
            for page in pages:
                self._items[page] = _add_item(group, manual.title(page), Place(page))
        self.itemClicked.connect(self._choose)
        self.itemActivated.connect(self._choose)

    def point_at(self, place: Place) -> None:
        item = self._items.get(place.page)
        if item is None:
            self.clearSelection()
            return
        if self._unfolded not in (None, item):
            self._unfolded.setExpanded(False)
        self._unfolded = item
        sections = [each for each in self._manual.sections(place.page) if each.level == 2]
        if not item.childCount():
            for section in sections:
                _add_item(item, section.heading, section.place)
        item.setExpanded(True)
        places = [section.place for section in sections]
        section_item = item.child(places.index(place)) if place in places else None
        self.setCurrentItem(section_item or item)

    def _choose(self, item: QTreeWidgetItem) -> None:
        self.chosen.emit(Place(*item.data(0, _PLACE)))


def _add_item(parent: QTreeWidget | QTreeWidgetItem, text: str, place: Place) -> QTreeWidgetItem:
    item = QTreeWidgetItem(parent, [text])
    item.setData(0, _PLACE, list(place))
    return item


class ManualBrowser(QWidget):
    """While the search box has text, its results take the place of the contents."""

    closed = Signal()

    def __init__(self, manual: Manual) -> None:
        super().__init__()
        self._manual = manual
        self.hits: list[Hit] = []
        self.reader = Reader(manual)
        self.contents = Contents(manual)
        self.search = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the manual")
        self.results = CardList("Results of the search")
        self.no_results = Note("No section has all of these words. Try fewer, or shorter ones.")
        self.no_results.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.title = Line("heading")
        self.problem = Note(tone="caution")
        self.back = self._add_action("Back", _Key.Back, "arrow-left")
        self.back.triggered.connect(partial(self._travel, -1))
        self.forward = self._add_action("Forward", _Key.Forward, "arrow-right")
        self.forward.triggered.connect(partial(self._travel, 1))
        self._add_action("Search the manual", _Key.Find).triggered.connect(self.begin_search)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._lists = QStackedWidget()
        self._lay_out()
        self.setFocusProxy(self.reader)
        self.reader.viewport().installEventFilter(self)

        self.reader.moved.connect(self._follow_reader)
        self.reader.declined.connect(self.problem.say)
        self.contents.chosen.connect(self.reader.open)
        self.search.textChanged.connect(lambda: self._pause.start())
        self.search.returnPressed.connect(self._open_best_hit)
        self._pause.timeout.connect(self._search)
        self.results.currentRowChanged.connect(self._open_hit)
        self.results.chosen.connect(lambda: self._open_hit(self.results.currentRow()))

    def begin_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def set_theme(self, theme: Theme) -> None:
        self.reader.set_theme(theme)
        self.results.set_theme(theme)
        for action in self.actions():
            paint_icon(action, theme)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.search.hasFocus():
            self._open_best_hit()
        elif event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif self.search.text():
            self.search.clear()
        else:
            self.closed.emit()

    def eventFilter(self, viewport: QObject, event: QEvent) -> bool:
        is_press = event.type() == QEvent.Type.MouseButtonPress
        if is_press and isinstance(event, QMouseEvent) and event.button() in _MOUSE_STEPS:
            self.reader.travel(_MOUSE_STEPS[event.button()])
            return True
        return False

    def _add_action(self, text: str, key: _Key, icon: str = "") -> QAction:
        action = QAction(text, self)
        action.setShortcut(key)
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        action.setToolTip(f"{text} ({action.shortcut().toString()})")
        name_icon(action, icon)
        self.addAction(action)
        return action

    def _lay_out(self) -> None:
        for widget in (self.contents, self.results, self.no_results):
            self._lists.addWidget(widget)
        side = QWidget()
        column = QVBoxLayout(side)
        column.setContentsMargins(10, 8, 4, 10)
        column.addWidget(self.search)
        column.addWidget(self._lists, 1)
        bar = QHBoxLayout()
        for action in (self.back, self.forward):
            button = QToolButton(autoRaise=True)
            button.setDefaultAction(action)
            bar.addWidget(button)
        close = QPushButton("Close the manual")
        close.setToolTip("Go back to your work (F1)")
        close.clicked.connect(self.closed)
        bar.addWidget(self.title, 1)
        bar.addWidget(close)
        main = QWidget()
        column = QVBoxLayout(main)
        column.setContentsMargins(4, 8, 10, 10)
        column.addLayout(bar)
        column.addWidget(self.problem)
        column.addWidget(self.reader, 1)
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(side)
        splitter.addWidget(main)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([330, 700])
        whole = QVBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.addWidget(splitter)

    def _travel(self, steps: int, *_: object) -> None:
        self.reader.travel(steps)

    def _follow_reader(self) -> None:
        place = self.reader.place
        self.problem.say("")
        self.title.setText(self._manual.title(place.page))
        self.contents.point_at(place)
        self.back.setEnabled(self.reader.can_travel(-1))
        self.forward.setEnabled(self.reader.can_travel(1))

    def _search(self) -> None:
        self._pause.stop()
        query = self.search.text()
        self.results.setCurrentRow(-1)
        self.hits = search(self._manual, query)
        self.results.show_cards([Card(hit.place, hit.title, hit.excerpt) for hit in self.hits])
        self.reader.mark(words_of(query))
        if not query.strip():
            self._lists.setCurrentWidget(self.contents)
        else:
            self._lists.setCurrentWidget(self.results if self.hits else self.no_results)

    def _open_best_hit(self) -> None:
        self._search()
        if self.hits:
            self.results.setCurrentRow(0)
            self.results.setFocus()

    def _open_hit(self, row: int) -> None:
        if row >= 0:
            self.reader.open(self.hits[row].place)
            self.reader.reveal_a_mark()

"""The manual inside the window, and the window's keys."""

import re
from importlib import metadata
from itertools import combinations
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from app.panels.help import manual as manual_module
from app.panels.help.browser import ManualBrowser
from app.panels.help.manual import GLOSSARY, HOME, KEYS, Manual, Place
from app.panels.help.rendering import to_html
from app.panels.help.search import search
from app.shell.keys import IN_DIALOGS, list_bindings
from app.widgets.theme import DARK

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def manual():
    return Manual(lambda: "# Keys")


@pytest.fixture
def browser(manual, qtbot):
    browser = ManualBrowser(manual)
    qtbot.addWidget(browser)
    browser.resize(1200, 600)
    browser.show()
    browser.reader.open(Place("docs/window.md"))
    return browser


def top_line(reader):
    return reader.cursorForPosition(
        reader.viewport().rect().adjusted(30, 12, 0, 0).topLeft()
    ).block()


def test_the_contents_have_every_page_once(manual):
    listed = [page for chapter in manual.contents() for page in chapter.pages]
    files = [f"docs/{file.name}" for file in ROOT.glob("docs/*.md")]
    assert sorted(listed) == sorted([HOME, KEYS, *files])


def test_every_link_between_pages_reaches_its_heading(manual):
    pages = {page: to_html(manual.read(page)) for page in manual.pages}
    anchors = {page: re.findall(r'<h\d id="(.*?)"', html) for page, html in pages.items()}
    for page, html in pages.items():
        assert anchors[page] == [section.place.anchor for section in manual.sections(page)]
        for link in re.findall(r'href="((?!http)[^"]*#[^"]*)"', html):
            target = Place(page).follow(link)
            assert target.anchor in anchors[target.page], f"{page} links to {link}"


def test_a_click_follows_a_link_and_back_returns_to_the_same_line(browser, qtbot):
    reader = browser.reader
    reader.open(Place("docs/tutorial.md"))
    link = reader.document().find("the size, the crop")
    link.setPosition(link.selectionStart() + 3)
    reader.verticalScrollBar().setValue(30)
    scrolled = reader.verticalScrollBar().value()
    point = reader.cursorRect(link).center()
    qtbot.mouseClick(reader.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert top_line(reader).text() == "What pretrained weights expect"
    assert reader.document().find("|---").isNull() and "<table" in reader.toHtml()
    assert browser.title.text() == "Models" and not browser.forward.isEnabled()
    browser.set_theme(DARK)
    assert top_line(reader).text() == "What pretrained weights expect"
    browser.back.trigger()
    assert (reader.place.page, reader.verticalScrollBar().value()) == ("docs/tutorial.md", scrolled)
    browser.forward.trigger()
    assert top_line(reader).text() == "What pretrained weights expect"


def test_search_opens_the_best_section_and_marks_the_words(browser, manual, qtbot):
    assert search(manual, "OVERFITTING")[0].place == Place(GLOSSARY, "overfitting")
    qtbot.keyClicks(browser.search, "learning rate\r")
    assert top_line(browser.reader).text() == "Learning rate"
    marked = {mark.cursor.selectedText().lower() for mark in browser.reader.extraSelections()}
    assert marked == {"learning", "rate"}
    browser.search.setText("<b>[no such (words")
    qtbot.keyClick(browser.search, Qt.Key.Key_Return)
    assert browser.no_results.isVisible()


def test_only_files_of_the_manual_are_loaded(browser, manual, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url) or True)
    reader = browser.reader
    assert reader.loadResource(2, QUrl("lesson.png")).width() > 100
    assert reader.loadResource(2, QUrl.fromLocalFile(ROOT / "docs/lesson.png")).width() == 1
    assert not [page for page in manual.pages if 'src="http' in to_html(manual.read(page))]
    reader.follow(QUrl("example.ipynb"))
    assert "example.ipynb" in browser.problem.text() and reader.place.page == "docs/window.md"
    reader.follow(QUrl("https://example.invalid/"))
    assert opened == [QUrl("https://example.invalid/")] and reader.place.page == "docs/window.md"


def test_an_installed_package_has_the_manual_among_its_resources(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "window.md").write_text("# Installed")
    monkeypatch.setattr(manual_module, "resource", tmp_path.joinpath)
    installed = Manual(str)
    assert installed.title("docs/window.md") == "Installed"
    assert installed.read(HOME).strip() in metadata.distribution("trickbench").read_text("METADATA")
    assert installed.title(HOME) == "Trickbench"


def test_f1_opens_the_manual_and_closes_it_and_the_keys_are_the_real_ones(driver, window):
    navigation = window.workbench.navigation
    navigation.switch("Studies")
    driver.key("F1", Qt.KeyboardModifier.ShiftModifier)
    reader = window.panels["Help"].browser.reader
    assert reader.isVisible() and top_line(reader).text() == "Studies"
    driver.key("F1")
    assert navigation.workspace == "Studies"
    window.menus.run.step.setShortcut("Ctrl+Alt+*")
    navigation.help_requested.emit("keys")
    text = " ".join(reader.toPlainText().split())
    assert "Ctrl+Alt+* Take one step" in text and "F7" not in text
    assert "Ctrl+G Group into a block, while Model has the focus" in text
    driver.key("Escape")
    assert navigation.workspace == "Studies"


def takes_the_key_for_itself(binding, keys):
    """Whether the widget of an action claims the key before Qt looks for shortcuts."""
    owners = [binding.source.parent()]
    if isinstance(binding.source, QAction):
        owners = [each for each in binding.source.associatedObjects() if type(each) is not QMenu]
    event = QKeyEvent(QEvent.Type.ShortcutOverride, keys[0].key(), keys[0].keyboardModifiers())
    event.ignore()
    QApplication.sendEvent(owners[0], event)
    return event.isAccepted()


def test_no_shortcut_is_ambiguous(window):
    """Qt triggers neither of two actions that have the same keys at the same time."""
    window.panels["Help"].toggle()  # This builds its actions.
    bindings = list_bindings(window)
    assert len(bindings) > 40
    assert [binding.keys for binding in bindings if not binding.does] == []
    clashes = []
    for first, second in combinations(bindings, 2):
        for keys in set(first.keys) & set(second.keys):
            in_dialog = IN_DIALOGS in (first.group, second.group)
            if in_dialog and first.source.parent() is not second.source.parent():
                continue
            local, other = (first, second) if first.panel else (second, first)
            if local.panel and other.panel and local.panel != other.panel:
                continue
            if local.panel and not other.panel:
                # A lesson's keys are enabled only while it hides every panel.
                only_in_a_lesson = "Lessons" in other.group and not other.source.isEnabled()
                if only_in_a_lesson or takes_the_key_for_itself(local, keys):
                    continue
            clashes.append((keys.toString(), first.does, second.does))
    assert clashes == []
    letters = [QKeySequence.mnemonic(menu.text()) for menu in window.menuBar().actions()]
    assert len(set(letters)) == len(letters)

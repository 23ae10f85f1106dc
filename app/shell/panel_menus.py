"""The entries of the menus that call panels. They are added once the panels have been built."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMainWindow, QMenu

from app.panels.help.page import HelpPage
from app.panels.runs.evaluation_panel import EvaluationPanel
from app.panels.runs.run_table import RunTable
from app.panels.studies.queue_panel import QueuePanel
from app.panels.studies.study_list import StudyList
from app.panels.studies.verdict_panel import VerdictPanel
from app.shell.keys import write_keys
from app.shell.panel_spec import Panels
from app.state.workbench import Workbench
from app.widgets.actions import add_action

_PAGE_OF_WORKSPACE = {
    "Start": "window.md#the-start-page",
    "Design": "models.md",
    "Compare": "studies.md#comparing-runs",
    "Studies": "window.md#studies",
    "Data": "window.md#the-data",
    "Lesson": "lessons.md",
    "Lesson editor": "writing-lessons.md",
    "Tally": "answers.md#the-tally",
}
_PAGE_OF_OTHER_WORKSPACES = "window.md#workspaces-and-panels"


def fill_help_menu(menu: QMenu, window: QMainWindow, workbench: Workbench, panels: Panels) -> None:
    """The manual's entries go above those that the menu has."""
    page = panels.get(HelpPage)
    page.write_keys = partial(write_keys, window)

    def explain_workspace() -> None:
        workspace = workbench.navigation.workspace
        page.open(_PAGE_OF_WORKSPACE.get(workspace, _PAGE_OF_OTHER_WORKSPACES))

    others = menu.actions()
    add = partial(add_action, menu)
    add("&Manual", page.toggle, "F1", tip="Open the manual, or close it")
    add("Help on this &workspace", explain_workspace, "Shift+F1")
    add("&Search the manual…", page.search)
    add("&Glossary", partial(page.open, "glossary.md"))
    add("&Keys", partial(page.open, "keys"))
    menu.addSeparator()
    menu.addActions(others)


def fill_study_menu(menu: QMenu, workbench: Workbench, panels: Panels) -> None:
    def add_in_panel(text: str, title: str, callback: Callable[[], None]) -> None:
        def show_and_call() -> None:
            workbench.navigation.show_panel(title)
            callback()

        add_action(menu, text, show_and_call)

    form = panels.get(VerdictPanel).form
    add = partial(add_action, menu)
    add_in_panel("&Try a change…", "Verdicts", form.change.setFocus)
    add_in_panel("&Judge two commands…", "Verdicts", form.ask_for_commands)
    add("&Ablate the tricks", workbench.studies.ablate)
    add("&Cross-validate", form.cross_validate)
    add("Make it &fast", workbench.studies.make_it_fast)
    add("Make it f&it", form.make_it_fit)
    add_in_panel("Sa&ved studies", "Saved studies", panels.get(StudyList).list.setFocus)
    menu.addSeparator()
    add_in_panel("New &sweep…", "Queue", panels.get(QueuePanel).new_sweep)
    evaluate = panels.get(EvaluationPanel).evaluate.click
    add_in_panel("&Evaluate the run on show", "Evaluation", evaluate)
    menu.addMenu(panels.get(RunTable).menu)

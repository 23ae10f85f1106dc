"""The entries of the menus that call panels. They are added once the panels have been built."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from app.panels.runs.evaluation_panel import EvaluationPanel
from app.panels.runs.run_table import RunTable
from app.panels.studies.queue_panel import QueuePanel
from app.panels.studies.study_list import StudyList
from app.panels.studies.verdict_panel import VerdictPanel
from app.shell.panel_spec import Panels
from app.state.workbench import Workbench
from app.widgets.actions import add_action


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

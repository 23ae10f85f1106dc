"""Asks the user before a Python file that an experiment names may run."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.layer_names import list_names


def ask_for_trust(window: QWidget, experiment: Experiment) -> bool:
    """True if none of its files is left untrusted. A missing file is the engine's to report."""
    try:
        for path in user_code.untrusted(experiment.python_files()):
            source = user_code.read_source(path)
            button = QMessageBox.StandardButton
            others = user_code.neighbours(path)
            imports = (
                f" It imports {list_names([each.name for each in others], 5)}." if others else ""
            )
            text = f"{path} is Python code.{imports} It can do anything that you can.\n\nRun it?"
            box = QMessageBox(QMessageBox.Icon.Warning, "Trust this file?", text, parent=window)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.setStandardButtons(button.Yes | button.No)
            box.setDefaultButton(button.No)
            more = (b"\n# %s\n%s" % (bytes(each), user_code.read_source(each)) for each in others)
            box.setDetailedText(b"".join([source, *more]).decode("utf-8", "replace"))
            answer = box.exec()
            box.deleteLater()
            if answer != button.Yes:
                return False
            user_code.trusted.add(user_code.digest(source))
    except InputError:
        pass
    return True

"""The window's side of the user's own code: importing it, trusting it, and choosing a run's."""

import pytest
from PySide6.QtWidgets import QFileDialog, QMessageBox, QPushButton, QWidget

from app.panels.editor.import_dialog import ImportDialog
from app.shell.prompts import DialogPrompts
from app.state.prompts import ask_for_trust
from tests.support.projects import write_files
from tests.support.runs import assert_same_run
from workbench_core import open_run
from workbench_core.spec.experiment import user_code

FILES = {
    "adapter.py": "from nets import Net, small\nclass Rows(Dataset): pass",
    "nets/__init__.py": "from .net import *",
    "nets/net.py": "from torch import nn\nfrom .sizes import PIXELS\n"
    "class Net(nn.Sequential): pass\n"
    "def small(classes): return Net(nn.Flatten(), nn.Linear(PIXELS, classes))",
    "nets/sizes.py": "PIXELS = 784",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    return write_files(tmp_path / "project", FILES)


@pytest.fixture
def parent(qtbot):
    qtbot.addWidget(widget := QWidget())
    return widget


def test_the_import_dialog_takes_what_the_command_line_takes(parent, project, small, monkeypatch):
    dialog = ImportDialog(parent)
    dialog.folder = project
    dialog.show_names(["timm:resnet18"])

    def listed(text=None):
        if text is not None:
            dialog.search.setText(text)
        sources = (dialog.list.item(row).text() for row in range(dialog.list.count()))
        return [source.removeprefix(f"{project}/") for source in sources]

    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (f"{project}/adapter.py", ""))
    dialog.findChild(QPushButton).click()
    assert listed() == ["adapter.py:Net", "adapter.py:small"]
    assert listed("MadeLater") == ["adapter.py:MadeLater"]
    assert listed("nets:") == ["nets/__init__.py:Net", "nets/__init__.py:small"]
    assert listed("timm:") == ["timm:resnet18"]
    assert listed("timm:resnet18.a1_in1k") == ["timm:resnet18.a1_in1k"]
    assert listed("nowhere:Net") == [] and "no file or module nowhere" in dialog.message.text()
    assert listed("nets.net:small") == ["nets/net.py:small"]
    imported = small.with_values(dialog.values("model"))
    assert imported.models["main"].source == f"{project}/nets/net.py:small"


def test_the_question_of_trust_lists_the_imported_files(parent, project, small, monkeypatch):
    questions = []

    def answer(box):
        questions.append(box.text())
        return QMessageBox.StandardButton.Yes

    monkeypatch.setattr(QMessageBox, "exec", answer)
    experiment = small.with_values({"model.source": "nets:small"}, project)
    for _ in range(2):
        assert ask_for_trust(DialogPrompts(parent), experiment)
    (project / "nets/sizes.py").write_text("PIXELS = 10")
    assert ask_for_trust(DialogPrompts(parent), experiment)
    first, after_the_edit = questions
    assert "\nnets/net.py\nnets/sizes.py\n" in first
    assert "\nnets/sizes.py (changed)\nnets/net.py\n" in after_the_edit


@pytest.mark.slow
def test_resume_and_branch_ask_which_code_to_use(headless, prompts, qtbot, project, fit):
    user_code.trust([project / "nets/net.py"])
    settings = {"model.source": f"{project}/nets/net.py:small"}
    stopped, whole = fit(settings, stop_at=1), fit(settings)
    (project / "nets/sizes.py").write_text("PIXELS = 10")

    def wait(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    headless.open_run(stopped.path)
    wait(lambda: headless.runs.can_resume)
    headless.resume()
    [changes] = prompts.asked_about_code
    assert changes.edited == (f"{project}/nets/sizes.py",) and headless.runs.training is None
    prompts.code_choice = "stored"
    headless.resume()
    wait(lambda: headless.runs.shown.status == "finished" and headless.runs.training is None)
    assert_same_run(open_run(stopped.path), whole)

    assert headless.checks.trusted_run_path(reads_data=True)
    headless.commands.branch(stopped.path, "mine", 1, {})
    runs = headless.runs
    wait(lambda: runs.shown.path != stopped.path and runs.shown.status == "finished")
    assert_same_run(open_run(runs.shown.path), whole)

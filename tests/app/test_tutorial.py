"""Follows docs/tutorial.md to the letter, in the window and in a terminal."""

import re
import shlex
from pathlib import Path

import pytest
from PySide6.QtWidgets import QLabel

from tests.support.datasets import write_classes
from tests.support.runs import assert_same_run, fact
from workbench_core import open_run

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")


def told(pattern):
    """What the tutorial says to type or to choose after those words."""
    return re.search(re.escape(pattern) + r" [`*]([^`*]+)", TUTORIAL)[1]


def terminal_commands():
    block = re.search(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)[1]
    return [shlex.split(line) for line in block.replace("\\\n", "").splitlines()]


@pytest.fixture
def users_home(tmp_path, monkeypatch):
    """A home folder with `pets` in it, and a hub cache that holds untrained weights."""
    timm = pytest.importorskip("timm")
    from safetensors.torch import save_file

    write_classes(tmp_path / "pets", {"cat": 2, "dog": 2}, ".jpg")
    name = told("and type").removeprefix("timm:")
    cached = tmp_path / "hub" / f"models--timm--{name}"
    snapshot = cached / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(snapshot.name)
    save_file(timm.create_model(name).state_dict(), snapshot / "model.safetensors")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def action_named(actions, words):
    [action] = [each for each in actions if each.text().replace("&", "").startswith(words)]
    return action


def train_in_the_window(driver):
    window = driver.open_window()
    window.begin(None)

    def name_the_folder(dialog):
        dialog.path.setText(told("name the folder"))
        dialog.accept()

    assert told("On the start page, press") in window.panels["Start"].my_data.text().replace(
        "&", ""
    )
    driver.will_fill(name_the_folder)
    driver.click(window.panels["Start"].my_data)
    driver.wait(lambda: len(window.panels["Audit"].chart.bars) == 2)
    driver.import_resnet(told("and type"))
    form = window.panels["Training"].form
    labels = {label.text().replace("&", "") for label in form.findChildren(QLabel)}
    for label, key in (("Epochs", "train.epochs"), ("Learning rate", "train.lr")):
        assert label in labels
        driver.type(form.fields[key], told(f"*{label}* to"))
    driver.key("F5")
    driver.wait(lambda: driver.workbench.runs.shown)
    return open_run(driver.wait_for_the_end().path)


def ask_in_the_window(driver):
    """Returns the panel, once it shows the verdict."""
    panels = driver.window.panels
    panel = panels["Verdicts"]
    panel.form.seeds.setValue(int(told("*Seeds* to")))
    panel.form.measure.setCurrentText(told("*Measure* to"))
    toggles = panels["Tricks"].toggles.values()
    [toggle] = [each for each in toggles if each.entry.title == told("Beside")]
    assert toggle.helps.text() == "Does it help?"
    action_named(toggle.helps.menu().actions(), told("and choose")).trigger()
    driver.wait(lambda: panel.result.figure.image and not driver.workbench.studies.busy)
    return panel


@pytest.mark.slow
def test_the_window_and_the_terminal_give_the_same_experiment(driver, cli, users_home):
    outputs = {}
    for program, command, *arguments in terminal_commands():
        assert program == "trickbench"
        expanded = [str(Path(each).expanduser()) for each in arguments]  # As a shell does.
        outputs[command] = cli(command, *expanded).wait().out
    by_command = open_run(users_home / "pets.h5")
    plan = fact(by_command, "plan")
    assert plan["input_shape"] == [3, 224, 224] and plan["scaling"]["mean"][0] == 0.485
    assert plan["models"]["main"]["pretrained"]["matched"]
    assert (users_home / "verdict.pdf").read_bytes().startswith(b"%PDF")

    by_window = train_in_the_window(driver)
    assert by_window.experiment == by_command.experiment
    assert_same_run(by_window, by_command)
    headline = ask_in_the_window(driver).result.headline.text()
    assert "freeze" in headline and headline in " ".join(outputs["verdict"].split())

    script = users_home / "from the window.py"
    driver.will_fill(driver.choosing(script))
    menu_actions = [a for menu in driver.window.menuBar().actions() for a in menu.menu().actions()]
    action_named(menu_actions, re.search(r"\*File > (Save as[^*]+)", TUTORIAL)[1]).trigger()
    driver.wait(script.exists)
    for text in (script.read_text(), (users_home / "train.py").read_text()):
        assert "resnet18.a1_in1k" in text and "0.485" in text and "workbench_core" not in text

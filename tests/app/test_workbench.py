"""The Workbench's rules, with no window."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import app
from tests.support.lessons import lesson_with
from workbench_core import load_experiment, open_run
from workbench_core.client.service import Service
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.data import DataSummaryRequest

ENDLESS = {"train.epochs": 100_000}


def test_a_run_is_trained_and_listed_without_any_widget(headless, driver):
    listings = []
    headless.library.listed.connect(listings.append)
    headless.train()
    assert headless.can_train and not headless.can_benchmark
    driver.wait(lambda: listings and listings[-1] and listings[-1][0].status == "finished")
    driver.wait(lambda: headless.can_benchmark)
    assert headless.playback.step == 14
    assert open_run(headless.runs.shown.path).experiment.train.epochs == 2
    headless.playback.rewind(3)
    assert headless.playback.contents.tables["metrics/train/loss"]["step"].tolist() == [1, 2, 3]


def test_a_studys_timings_and_a_run_take_turns(headless, driver):
    studies = headless.studies
    headless.document.edit(ENDLESS, "")
    headless.train()
    studies.make_it_fast()
    driver.wait(lambda: studies.progress[0].startswith("Waiting for"))
    assert headless.can_train and not headless.can_benchmark

    headless.runs.send("stop")
    driver.wait(lambda: not headless.can_train)
    assert headless.runs.training is None
    headless.train()
    assert headless.runs.training is None
    assert headless.notices.latest.text.startswith("A study is taking timings")
    studies.cancel()
    driver.wait(lambda: not studies.busy)
    assert headless.can_train and headless.can_benchmark


@pytest.mark.parametrize(("measure", "can_train"), [("val/loss", True), ("speed", False)])
def test_only_a_timed_race_keeps_a_run_from_starting(headless, small, measure, can_train):
    (round,) = lesson_with(small, measure=measure).rounds
    headless.races.run(round, "A lesson", lambda *_: None, lambda _: None)
    assert headless.can_train == can_train and not headless.can_benchmark
    headless.races.abandon()
    assert headless.can_train and headless.can_benchmark


def test_each_reply_goes_only_to_whoever_asked(headless, driver, small):
    first, second = [], []
    resized = small.with_values({"data.image_size": 8})
    headless.service.ask(DataSummaryRequest(small), lambda reply: first.append(reply))
    headless.service.ask(DataSummaryRequest(resized), lambda reply: second.append(reply))
    driver.wait(lambda: second)
    assert [reply.input_shape for reply in first] == [(1, 28, 28)]
    assert [reply.input_shape for reply in second] == [(1, 8, 8)]


def test_data_is_downloaded_only_on_request_and_a_failure_is_not_retried(
    headless, driver, monkeypatch
):
    sent = []

    def offline(service, request, *_):
        sent.append(request)
        raise InputError("Could not download.")

    monkeypatch.setattr(Service, "ask", offline)
    reading = headless.reading
    headless.files.new("cifar-speedrun")
    reading.refresh()
    driver.wait(lambda: reading.refusal)
    assert "CIFAR10 (170 MB) must be downloaded" in str(reading.refusal) and not sent

    reading.download()
    driver.wait(lambda: "Could not" in str(reading.refusal))
    headless.document.edit({"seed": 1}, "")
    reading.refresh()
    driver.wait(lambda: reading.refusal)
    assert len(sent) == 1


def test_an_untrusted_file_keeps_a_run_from_starting(headless, prompts, tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    file = tmp_path / "mine.py"
    file.write_text("Rows = []")
    headless.document.edit({"data.source": f"{file}:Rows"}, "")
    headless.train()
    assert prompts.asked_to_run == [file] and headless.runs.training is None


def test_unsaved_edits_are_saved_before_another_experiment_opens(headless, prompts, tmp_path):
    headless.document.edit({"seed": 7}, "")
    prompts.unsaved_edits = "save"
    assert not headless.files.new("mlp")  # The user has chosen no file name.
    prompts.save_path = tmp_path / "kept.trickbench"
    assert headless.files.new("mlp")
    assert load_experiment(prompts.save_path).seed == 7
    assert headless.document.experiment.name == "MLP"


@pytest.mark.cold_start
def test_the_workbench_imports_no_widgets():
    program = "import sys, app.state.workbench; sys.exit('PySide6.QtWidgets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_only_the_shell_reaches_for_the_window():
    reaching = re.compile(r"\.(window|parentWidget|parent|activeWindow|topLevelWidgets)\(\)")
    root = Path(app.__file__).parent
    modules = [path for path in root.rglob("*.py") if reaching.search(path.read_text("utf-8"))]
    outside_the_shell = {path for path in modules if not path.is_relative_to(root / "shell")}
    # These two look for a plain widget to own a dialog that all the panels of a window share.
    assert outside_the_shell == {
        root / "widgets" / "figures" / "dialog.py",
        root / "widgets" / "viewer" / "opening.py",
    }

"""Lesson files, conclusions, and making lessons."""

import shutil
import tomllib
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support.datasets import write_classes, write_image
from tests.support.fork_server import ROOT
from tests.support.lessons import lesson_table, lesson_with
from tests.support.tasks import tiny
from workbench_core import InputError, load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.inventory import files_used
from workbench_core.lessons import authoring
from workbench_core.lessons.files import files_needed, load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment import user_code
from workbench_core.store.commands import send_command

FIRST_RELEASE = Path(ROOT) / "tests" / "fixtures" / "format-1"


def test_a_packed_lesson_of_the_first_release_opens_whole_and_runs():
    path = FIRST_RELEASE / "shades.lesson"
    lesson = load_lesson(path)
    with zipfile.ZipFile(path) as archive:
        stored = tomllib.loads(archive.read("lesson.toml").decode())
    (opened_round,) = lesson.to_table()["rounds"]
    assert stored["rounds"][0].items() <= opened_round.items()
    with LessonRunner() as runner:
        result = runner.run(lesson.rounds[0], lesson.title)
    assert result.answer == "b" and result.as_claimed
    for run in map(open_run, result.paths):
        assert (run.steps, run.classes) == (5, ["dark", "light"])


def test_a_lesson_of_the_first_release_runs_and_shows_its_attached_run():
    lesson = load_lesson(FIRST_RELEASE / "rates.lesson")
    with LessonRunner() as runner:
        result = runner.run(lesson.rounds[0], lesson.title)
    rates = [open_run(path).experiment.train.lr for path in result.paths]
    assert rates == [0.001, 0.1] and result.answer is not None
    assert "validation accuracy 9.7%" in result.remarks()[-1]


@pytest.mark.parametrize("name", bundled.lessons())
def test_a_saved_lesson_reads_back_the_same(name, tmp_path):
    lesson = load_lesson(name)
    packed = save_lesson(lesson, tmp_path / "a.lesson")
    again = load_lesson(tmp_path / "a.lesson")
    if not packed:
        assert again == lesson
        return
    (weights,) = packed  # Only their path changes.
    (unpacked,) = files_needed(again)
    assert unpacked != weights and unpacked.read_bytes() == weights.read_bytes()
    assert repr(again.to_table()).replace(str(unpacked), str(weights)) == repr(lesson.to_table())


@pytest.mark.parametrize(
    ("figures", "errors", "answer"),
    [
        ((0.5, 1.0), ("", ""), "a"),
        ((1.0, 0.5), ("", ""), "b"),
        ((1.0, 0.99), ("", ""), "same"),
        ((None, 9.0), ("It diverged.", ""), "b"),
        ((None, 9.0), ("", ""), None),
        ((None, None), ("It diverged.", "So did this."), None),
    ],
)
def test_the_answer_follows_the_figures_and_not_the_claim(small, figures, errors, answer):
    result = Result(lesson_with(small).rounds[0], {"val/loss": figures}, errors)
    assert (result.answer, result.as_claimed) == (answer, answer == "a")
    assert ("expects another" in " ".join(result.remarks())) == (answer in ("b", "same"))


@pytest.mark.parametrize(("device", "said"), [("cpu", True), ("cuda:0", False)])
def test_a_lesson_says_when_its_effect_needs_a_gpu(device, said):
    round = load_lesson("compile").rounds[1]
    result = Result(round, {"seconds": (2.0, 30.0)}, device=device)
    assert ("need a GPU" in " ".join(result.remarks())) == said
    assert "2 s (Eager) against 30 s (Compiled)" in result.findings()[0]


@pytest.mark.parametrize(
    ("round", "message"),
    [
        ({"measure": "sped"}, "round 1: Unknown measure 'sped'. Did you mean 'speed'"),
        ({"measure": "dead"}, "Name a layer"),
        ({"measure": "weights"}, "same, different"),
        ({"questoin": "?"}, "Did you mean 'question'"),
        ({"demonstration": "os.system"}, "Unknown demonstration"),
        ({"b": {"set": {"train.lrr": 1}}}, "Did you mean 'lr'"),
        ({"b": {"recorded": {"steps": [1]}}}, "differ in length"),
    ],
)
def test_a_mistake_in_a_round_is_explained(small, round, message):
    with pytest.raises(InputError, match=message):
        lesson_with(small, **round)


def test_a_newer_lesson_asks_for_an_upgrade(small):
    with pytest.raises(InputError, match="Upgrade"):
        Lesson.from_table(lesson_table(small) | {"format": 3, "novelty": 1})


def test_a_key_without_quotes_changes_only_itself(small):
    small = small.with_values({"tricks.amp.dtype": "fp16"})
    given = {"train": {"lr": 0.5}, "tricks": {"amp": {"scaler": False}}}
    arm = lesson_with(small, b={"set": given}).rounds[0].arms[1]
    assert arm.experiment == small.with_values({"train.lr": 0.5, "tricks.amp.scaler": False})


def test_both_arms_get_one_seed_unless_only_the_seed_differs(small):
    def seeds(values):
        lesson = authoring.lesson_of(small, small.with_values(values), "T")
        return [arm.experiment.seed for arm in lesson.rounds[0].arms]

    assert seeds({"seed": 9, "train.lr": 0.1}) == [0, 0]
    assert seeds({"seed": 9}) == [0, 9]


def test_a_race_reports_a_failed_stopped_or_untrusted_arm(small, tmp_path):
    def race(watch=lambda *_: None, **round):
        return runner.run(lesson_with(small, **round).rounds[0], "T", watch)

    def stop_b(side, records):
        for path in user_folder("runs").glob("lessons/b-*.h5"):
            send_command(path, "stop")

    blows_up = {"set": {"train.optimizer": "sgd", "train.lr": 1e30, "model.source": "mlp"}}
    (tmp_path / "net.py").write_text("raise SystemExit('It ran.')")
    with LessonRunner() as runner:
        crashed = race(measure="seconds", also=["weights"], b=blows_up)
        assert crashed.answer == "a" and crashed.figures["weights"] == (None,)
        stopped = race(stop_b, b={"set": {"train.epochs": 10**5}})
        assert stopped.answer is None and "stopped at step" in stopped.findings()[-1]
        idle = race(measure="val/los", b={"set": {"tricks.tf32": True}})
        assert idle.answer is None and "Did you mean 'val/loss'" in idle.notes[0]
        assert "'tf32' had no effect" in idle.notes[1]
        with pytest.raises(InputError, match="only once you trust it"):
            race(b={"set": {"model.source": f"{tmp_path}/net.py:Net"}})


@pytest.mark.parametrize("other", ["mlp", "gan", "regression"])
def test_any_two_experiments_become_the_arms(other, tmp_path):
    pair = (
        load_experiment().with_values({"changes": [{"step": 3, "set": {"train.lr": 0.1}}]}),
        load_experiment(other),
    )
    for a, b in (pair, pair[::-1]):
        save_lesson(authoring.lesson_of(a, b, "T"), tmp_path / "a.lesson", replace=True)
        (round,) = load_lesson(tmp_path / "a.lesson").rounds
        assert [arm.experiment for arm in round.arms] == [a, b]


def test_one_file_carries_the_teachers_data_and_code_which_still_needs_trust(tmp_path, small):
    folder = tmp_path / "desk"
    write_classes(folder / "pets", {"cat": 3, "狐": 3})
    (folder / "pets" / "cat" / "grades.xlsx").write_text("not for the class")
    (folder / "net.py").write_text("from blocks import Net")
    (folder / "blocks.py").write_text("from torch.nn import Identity as Net")
    for number in range(5):
        write_image(folder / "photos" / f"{number}.png")
    rows = [f"photos/{number}.png,{number < 2}" for number in range(4)]  # One is not listed.
    (folder / "list.csv").write_text("\n".join(["path,label", *rows, ""]))
    a = small.with_values({"data.source": folder / "pets"})
    b = small.with_values(
        {"data.source": folder / "list.csv", "model.source": f"{folder}/net.py:Net"}
    )
    packed = save_lesson(authoring.lesson_of(a, b, "Mine"), tmp_path / "a.lesson")
    assert Counter(file.suffix for file in packed) == {".png": 6 + 4, ".csv": 1, ".py": 2}
    shutil.rmtree(folder)
    with zipfile.ZipFile(tmp_path / "a.lesson") as archive:
        assert str(tmp_path).encode() not in archive.read("lesson.toml")
    lesson = load_lesson(tmp_path / "a.lesson")
    assert [len(dataset_of(arm.experiment).labels) for arm in lesson.rounds[0].arms] == [6, 4]
    assert [file.name for file in user_code.untrusted(lesson.python_files())] == ["net.py"]


@pytest.mark.parametrize("task", ["segmentation", "instances"])
def test_the_files_that_a_reader_uses_are_enough_for_it(task, task_data, tmp_path):
    dataset = dataset_of(tiny(task, task_data))
    for file in files_used(dataset):
        copy = tmp_path / file.relative_to(task_data)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    again = dataset_of(tiny(task, tmp_path))
    assert (again.classes, again.targets.digest) == (dataset.classes, dataset.targets.digest)
    assert len(again.val) == len(dataset.val) == 6


def test_an_archive_unpacks_only_into_the_cache(tmp_path, home):
    with zipfile.ZipFile(tmp_path / "a.lesson", "w") as archive:
        archive.write(bundled.lessons()["zero-grad"], "lesson.toml")
        archive.writestr("../../../stray.txt", "x")
    assert load_lesson(tmp_path / "a.lesson").title == "Training without zero_grad"
    (stray,) = tmp_path.rglob("stray.txt")
    assert stray.parent.parent == home / "cache" / "lessons"


@pytest.mark.slow
def test_two_runs_become_a_lesson_whose_race_repeats_them(cli, fit, tmp_path):
    runs = [fit({"train.threads": 1, "train.lr": rate}) for rate in (0.0, 0.003)]
    paths = [run.path for run in runs]
    plain = tmp_path / "plain.lesson"
    attached = tmp_path / "attached.lesson"
    cli("make-lesson", *paths, "--out", plain).wait()
    assert "never overwritten" in cli("make-lesson", *paths, "--out", plain).wait(2).err
    cli("attach-run", plain, paths[0], "--arm", "b", "--out", attached).wait()
    command = cli("lesson", attached, "--json")
    (report,) = command.json()
    released_keys = "lesson round code seed figures answer as_claimed conclusion runs"
    assert " ".join(report) == f"{released_keys} failed_checks"
    assert report["figures"]["val/accuracy"] == [run.metrics["val/accuracy"] for run in runs]
    assert report["answer"] == "b" and "-LR = 0.0\n+LR = 0.003" in report["code"]
    assert "Recorded elsewhere" in command.err and "It differs in train.lr" in command.err


@pytest.mark.slow
def test_the_check_fails_on_a_false_claim(cli, small, tmp_path):
    save_lesson(lesson_with(small, expect="b"), tmp_path / "false.lesson")
    assert "0 of 1" in cli("lesson", tmp_path / "false.lesson", "--check").wait(1).err

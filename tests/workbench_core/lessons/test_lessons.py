"""Lesson files, conclusions, and making lessons."""

import shutil
import zipfile

import pytest

from tests.support.datasets import write_classes, write_image
from tests.support.lessons import lesson_table, lesson_with
from tests.support.tasks import tiny
from workbench_core import InputError, load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.inventory import files_used
from workbench_core.lessons import authoring
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner
from workbench_core.locations import user_folder
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment import user_code
from workbench_core.store.commands import send_command


@pytest.mark.parametrize("name", bundled.lessons())
def test_a_saved_lesson_reads_back_the_same(name, tmp_path):
    assert save_lesson(load_lesson(name), tmp_path / "a.lesson") == []
    assert load_lesson(tmp_path / "a.lesson") == load_lesson(name)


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
def test_a_wrong_round_is_named(small, round, message):
    with pytest.raises(InputError, match=message):
        lesson_with(small, **round)


def test_a_newer_lesson_asks_for_an_upgrade(small):
    with pytest.raises(InputError, match="Upgrade"):
        Lesson.from_table(lesson_table(small) | {"format": 2, "novelty": 1})


def test_a_key_without_quotes_changes_only_itself(small):
    small = small.with_values({"tricks.amp.dtype": "fp16"})
    given = {"train": {"lr": 0.5}, "tricks": {"amp": {"scaler": False}}}
    arm = lesson_with(small, b={"set": given}).rounds[0].arms[1]
    assert arm.experiment == small.with_values({"train.lr": 0.5, "tricks.amp.scaler": False})


def test_a_saved_comparison_has_one_seed_unless_that_is_its_point(small):
    def seeds(values):
        made = authoring.lesson_of(small, small.with_values(values), "T")
        return [arm.experiment.seed for arm in made.rounds[0].arms]

    assert (seeds({"seed": 9, "train.lr": 0.1}), seeds({"seed": 9})) == ([0, 0], [0, 9])


def test_a_race_says_what_spoiled_it(small, tmp_path):
    def race(watch=lambda *_: None, **round):
        return track.run(lesson_with(small, **round).rounds[0], "T", watch)

    def stop_b(side, records):
        for path in user_folder("runs").glob("lessons/b-*.h5"):
            send_command(path, "stop")

    blows_up = {"set": {"train.optimizer": "sgd", "train.lr": 1e30, "model.source": "mlp"}}
    (tmp_path / "net.py").write_text("raise SystemExit('It ran.')")
    with LessonRunner() as track:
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
        assert [arm.experiment for arm in load_lesson(tmp_path / "a.lesson").rounds[0].arms] == [
            a,
            b,
        ]


def test_one_file_carries_the_teachers_data_and_code_which_still_needs_trust(tmp_path, small):
    desk = tmp_path / "desk"
    write_classes(desk / "pets", {"cat": 3, "狐": 3})
    (desk / "pets" / "cat" / "grades.xlsx").write_text("not for the class")
    (desk / "net.py").write_text("from blocks import Net")
    (desk / "blocks.py").write_text("from torch.nn import Identity as Net")
    names = [write_image(desk / "photos" / f"{n}.png").name for n in range(5)]
    (desk / "list.csv").write_text(
        "path,label\n" + "".join(f"photos/{n},{n < '2'}\n" for n in names[:4])
    )
    a = small.with_values({"data.source": desk / "pets"})
    b = small.with_values({"data.source": desk / "list.csv", "model.source": f"{desk}/net.py:Net"})
    assert len(save_lesson(authoring.lesson_of(a, b, "Mine"), tmp_path / "a.lesson")) == 6 + 4 + 3
    shutil.rmtree(desk)
    with zipfile.ZipFile(tmp_path / "a.lesson") as archive:
        assert str(tmp_path).encode() not in archive.read("lesson.toml")
    lesson = load_lesson(tmp_path / "a.lesson")
    assert [len(dataset_of(arm.experiment).labels) for arm in lesson.rounds[0].arms] == [6, 4]
    assert [file.name for file in user_code.untrusted(lesson.python_files())] == ["net.py"]


@pytest.mark.parametrize("task", ["segmentation", "instances"])
def test_the_files_that_a_reader_uses_are_enough_for_it(task, task_data, tmp_path):
    dataset = dataset_of(tiny(task, task_data))
    for file in files_used(dataset):
        (copy := tmp_path / file.relative_to(task_data)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    again = dataset_of(tiny(task, tmp_path))
    assert (again.classes, again.targets.digest) == (dataset.classes, dataset.targets.digest)
    assert len(again.val) == len(dataset.val) == 6


def test_an_archive_unpacks_only_into_the_cache(tmp_path, home):
    with zipfile.ZipFile(tmp_path / "a.lesson", "w") as archive:
        archive.write(bundled.lessons()["zero-grad"], "lesson.toml")
        archive.writestr("../../../stray.txt", "x")
    assert load_lesson(tmp_path / "a.lesson").title == "Forgetting zero_grad"
    assert [path.parent.parent for path in tmp_path.rglob("stray.txt")] == [
        home / "cache" / "lessons"
    ]


def test_two_runs_become_a_lesson_whose_race_repeats_them(cli, fit, tmp_path):
    runs = [fit({"train.threads": 1, "train.lr": rate}) for rate in (0.0, 0.003)]
    made, more = tmp_path / "made.lesson", tmp_path / "more.lesson"
    cli("make-lesson", *(run.path for run in runs), "--out", made).wait()
    assert (
        "never overwritten"
        in cli("make-lesson", *(r.path for r in runs), "--out", made).wait(2).err
    )
    cli("attach-run", made, runs[0].path, "--arm", "b", "--out", more).wait()
    command = cli("lesson", more, "--json")
    (report,) = command.json()
    assert report["figures"]["val/accuracy"] == [run.metrics["val/accuracy"] for run in runs]
    assert report["answer"] == "b" and "-LR = 0.0\n+LR = 0.003" in report["code"]
    assert "Recorded elsewhere" in command.err and "It differs in train.lr" in command.err


@pytest.mark.slow
def test_the_check_fails_on_a_false_claim(cli, small, tmp_path):
    save_lesson(lesson_with(small, expect="b"), tmp_path / "false.lesson")
    assert "0 of 1" in cli("lesson", tmp_path / "false.lesson", "--check").wait(1).err

"""Distillation: its loss, what the teacher is shown, and what may become of its file."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

import workbench_core as tb
from tests.support.commands import start_and_stop
from tests.support.runs import SGD, assert_same_run
from tests.support.scripts import export_script, run_script, run_short_script
from tests.support.tasks import tiny
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.export.kinds import export
from workbench_core.backend.tricks.teacher import Teacher, divergence
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import load_experiment, save_experiment
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.store.run import read_contents

KEY = "tricks.distillation.teacher"
LINEAR = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear"}]
SHORT = {"model.nodes": LINEAR, "train.steps": 3}
OWN_MODEL = """
from torch import nn

def Net():
    return nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 10))
"""


def write_colours(folder, names):
    """A folder for each class, with images of that colour."""
    for name in names:
        (folder / name).mkdir(parents=True)
        for number in range(10):
            Image.new("RGB", (8 + number, 8), name).save(folder / name / f"{number}.png")
    return {"model.nodes": LINEAR, "data.source": str(folder), "data.image_size": 8}


def test_the_loss_is_hintons():
    torch.manual_seed(0)
    student, teacher = torch.randn(2, 6, 4)
    soft = (teacher / 3).softmax(dim=1)
    expected = 9 * (F.cross_entropy(student / 3, soft, reduction="none") + soft.xlogy(soft).sum(1))
    torch.testing.assert_close(divergence(student, teacher, 3, multilabel=False), expected)
    distributions = [torch.distributions.Bernoulli(logits=each / 3) for each in (teacher, student)]
    expected = 9 * torch.distributions.kl_divergence(*distributions).mean(dim=1)
    torch.testing.assert_close(divergence(student, teacher, 3, multilabel=True), expected)


def test_the_teacher_sees_the_pixels_in_its_own_size_channels_and_normalisation():
    means = nn.Sequential(nn.AvgPool2d(6), nn.Flatten())  # It fails on the student's size.
    teacher = Teacher(means, (3, 6, 6), [2, 0], [[0.5], [0.25]], [[0.1, 0.2, 0.3], [1, 2, 4]])
    pixel = 0.7
    answers = teacher(torch.full((1, 1, 4, 4), (pixel - 0.5) / 0.25))
    torch.testing.assert_close(answers, torch.tensor([[(pixel - 0.3) / 4, pixel - 0.1]]))


def test_a_student_learns_from_the_teacher_alone_with_classes_matched_by_name(fit, tmp_path):
    wide = write_colours(tmp_path / "three", ["blue", "green", "red"]) | {"data.image_size": 4}
    narrow = write_colours(tmp_path / "two", ["green", "red"])
    quick = {"train.lr": 0.1, "train.epochs": 4, "data.validation": 0.3}
    teacher = fit(wide | quick | {"data.augment": ["normalise"]})
    student = fit(narrow | quick | {KEY: str(teacher.path), "tricks.distillation.weight": 1.0})
    assert student.metrics["val/accuracy"] == 1 and not student.warnings
    np.testing.assert_allclose(*map(student.curve, ["train/loss", "train/teacher_divergence"]))
    with pytest.raises(InputError, match="does not know the classes blue"):
        fit(wide | {KEY: str(student.path)})

    def split(run, name):
        table = read_contents(run.path).tables["splits"]
        return set(table["file"][table["split"] == ("train", "val").index(name)])

    other_split = fit(wide | quick | {KEY: str(teacher.path), "seed": 1, "train.steps": 1})
    seen = len(split(teacher, "train") & split(other_split, "val"))
    assert any(f"trained on {seen} of this run's 9 val" in each for each in other_split.warnings)


def test_what_cannot_teach_is_refused(fit, task_data, tmp_path):
    (tmp_path / "text.h5").write_text("No run.")
    regression = fit({"train.steps": 1}, tiny("regression", task_data)).path
    reasons = {"gone.h5": "is not there", "text.h5": "cannot be a teacher", regression: "the task"}
    for file, reason in reasons.items():
        with pytest.raises(InputError, match=reason) as refusal:
            fit(SHORT | {KEY: str(tmp_path / file)})
        assert refusal.value.key == KEY
    assert "has no teacher" in fit(SHORT | {"tricks.distillation": True}).warnings[0]


def test_resuming_finds_a_moved_teacher_and_refuses_a_changed_one(fit, small, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    teacher = fit(SHORT).path.rename(before / "teacher.h5")
    experiment = small.with_values(SHORT | {KEY: str(teacher)})
    whole = fit(base=experiment)
    save_experiment(experiment, before / "student.toml")
    start_and_stop(before / "student.h5", experiment, 1)
    before.rename(after)
    assert load_experiment(after / "student.toml").earlier_runs() == [after / "teacher.h5"]

    (after / "teacher.h5").rename(after / "kept.h5")
    with pytest.raises(InputError, match="is not there"):
        Session(after / "student.h5").resume()
    shutil.copy(whole.path, after / "teacher.h5")
    with pytest.raises(InputError, match="not the one that this run has learned from"):
        Session(after / "student.h5").resume()
    (after / "kept.h5").replace(after / "teacher.h5")
    Session(after / "student.h5").resume()
    assert_same_run(open_run(after / "student.h5"), whole)
    (after / "teacher.h5").unlink()
    assert open_run(after / "student.h5").model()  # The student no longer needs its teacher.


@pytest.fixture
def own_teacher(fit, tmp_path):
    """A run whose model's file is gone, and is not trusted."""
    file = tmp_path / "net.py"
    file.write_text(OWN_MODEL)
    user_code.trust([file])
    run = fit({"model.source": f"{file}:Net", "train.steps": 1})
    user_code.trusted.difference_update(user_code.digests_to_trust(file))
    file.unlink()
    return str(run.path)


def test_a_teachers_own_code_runs_only_once_it_is_trusted(fit, small, own_teacher):
    experiment = small.with_values(SHORT | {KEY: own_teacher})
    with pytest.raises(InputError, match="only once you trust it"):
        fit(base=experiment)
    user_code.trust(code_to_trust(experiment))
    assert fit(base=experiment).tricks["distillation"]["effective"]


@pytest.mark.slow
def test_a_teacher_travels_to_a_host_with_its_code(sshd, fit, small, own_teacher, tmp_path):
    experiment = small.with_values(SHORT | {KEY: own_teacher, "train.threads": 1})
    run = tb.train(experiment, on="lab", trust=True, out=tmp_path / "there.h5", progress=False)
    assert run.experiment == experiment and list(sshd.home.rglob("run-0.h5"))
    assert_same_run(run, fit(base=experiment))


@pytest.mark.slow
def test_both_scripts_learn_from_the_exported_teacher(fit, tmp_path):
    teacher = fit(
        SHORT | {"data.image_size": 14, "data.augment": ["normalise"], "tricks.tta": True}
    )
    tricks = {"distillation": {"teacher": str(teacher.path)}, "mixup": True, "sam": True}
    tricks["accumulation"] = {"steps": 2}
    run = fit(SGD | SHORT | {"tricks": tricks})
    script, notes = export_script(run, tmp_path / "out")
    assert any(f"export {teacher.path} --to pt2 --out teacher.pt2" in note for note in notes)
    export(teacher.path, "pt2", script.with_name("teacher.pt2"), ignore_progress)
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], atol=1e-5)
    script.unlink()
    script.with_name("train-data.npz").unlink()
    scores, _ = run_short_script(export_script(run, tmp_path / "out", "short-script")[0])
    assert scores["accuracy"] > 0.1

"""`make-lesson` on runs that use a plugin."""

import shutil
from pathlib import Path

import pytest

from tests.support.fork_server import ROOT
from workbench_core import InputError, open_run
from workbench_core.lessons.authoring import lesson_of
from workbench_core.lessons.files import load_lesson, save_lesson
from workbench_core.spec.experiment import user_code

PLUGINS = Path(ROOT) / "tests" / "fixtures" / "format-1" / "tricks" / "plugins.py"


@pytest.fixture
def with_plugin(tmp_path):
    file = Path(shutil.copy(PLUGINS, tmp_path))
    return {"plugins": [str(file)], "tricks.every_hook": True}


@pytest.mark.parametrize("order", [1, -1])
def test_only_one_arm_may_have_a_plugins_trick(small, with_plugin, order, tmp_path):
    plain = small.with_values({"data.source": "fashion-mini"})
    pair = [plain.with_values(with_plugin), plain][::order]
    save_lesson(lesson_of(*pair, "T"), tmp_path / "a.lesson")
    arms = load_lesson(tmp_path / "a.lesson").rounds[0].arms[::order]
    assert ["every_hook" in arm.experiment.tricks for arm in arms] == [True, False]
    assert [len(arm.experiment.plugins) for arm in arms] == [1, 0]


def test_a_misspelt_trick_is_still_refused_when_the_plugins_change(small, with_plugin):
    with pytest.raises(InputError, match="Did you mean 'mixup'"):
        small.with_values(with_plugin).with_values(
            {"plugins": [], "tricks.every_hook": False, "tricks.mixpu": False}
        )


@pytest.mark.slow
def test_a_lesson_made_with_a_plugin_asks_for_trust_plainly(cli, fit, with_plugin, tmp_path):
    user_code.trust([Path(with_plugin["plugins"][0])])
    short = {"train.steps": 2, "train.threads": 1}
    runs = [fit(short | with_plugin).path, fit(short).path]
    cli("make-lesson", *runs, "--out", tmp_path / "a.lesson").wait()
    refusal = cli("lesson", tmp_path / "a.lesson").wait(2).err
    assert "runs only once you trust it" in refusal and "failed with" not in refusal
    (report,) = cli("lesson", tmp_path / "a.lesson", "--trust", "--json").json()
    tricks = [open_run(path).experiment.tricks for path in report["runs"]]
    assert ["every_hook" in each for each in tricks] == [True, False]

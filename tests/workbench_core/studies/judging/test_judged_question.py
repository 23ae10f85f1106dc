"""Reading the commands, and refusing those that cannot run as they are meant."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judged_scripts import PYTHON
from workbench_core import InputError
from workbench_core.client.command_line import check_command, differing_words, split_command
from workbench_core.studies.judging.question import commands_question, higher_is_better_for


def test_only_the_seed_is_filled_in():
    command = """train --seed={seed} --set '{"lr": {}}' --out runs/{name}-{seed} ~/data #1"""
    assert split_command(command, seed=7) == [
        *("train", "--seed=7", "--set", '{"lr": {}}', "--out", "runs/{name}-7"),
        *(f"{Path.home()}/data", "#1"),
    ]


@given(st.lists(st.text("ab {}'\"\\|&;<>$`*#=\né"), max_size=4))
def test_whatever_is_quoted_reaches_the_program_as_text(words):
    words = [word.replace("\\\n", "") for word in words]
    command = f"{PYTHON} {shlex.join(words)}"
    check_command(command, "old", Path())
    assert split_command(command)[1:] == words


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "Give the new command"),
        ("echo 'unclosed", "Check its quotes"),
        ("echo a | tee log", r"without a shell, so '\|'.*\n +sh -c 'echo a \| tee log'"),
        ("echo a&&echo b", "without a shell, so '&&'"),
        ("echo a 2>log", "without a shell, so '>'"),
        ("echo $HOME", r"without a shell, so '\$HOME'"),
        ("cd there", "without a shell, so 'cd'"),
        ("THREADS=1 echo a", "without a shell.*\n +env THREADS=1 echo a"),
        ("pythn train.py", "Cannot find 'pythn'.* on the PATH"),
        ("./missing.sh", "Cannot find './missing.sh'"),
        ("train.py {seed}", "as in: python train.py"),
    ],
)
def test_a_command_that_cannot_work_is_refused_with_its_fix(tmp_path, command, message):
    (tmp_path / "train.py").touch()
    with pytest.raises(InputError, match=message):
        commands_question(PYTHON, command, "loss", folder=tmp_path)


def test_other_bad_choices_are_refused(tmp_path):
    for choice, message in [
        ({"folder": tmp_path / "missing"}, "There is no folder"),
        ({"timeout": 0}, "--timeout must be"),
        ({"timeout": float("nan")}, "--timeout must be"),
        ({"better": "up"}, "--better must be"),
        ({"seeds": 0}, "--seeds must be"),
    ]:
        with pytest.raises(InputError, match=message):
            commands_question(PYTHON, PYTHON, "loss", **choice)


def test_the_direction_is_read_only_from_names_that_leave_no_doubt():
    for name in ("val/accuracy", "test_acc1", "top-5 accuracy", "mAP50", "macro_f1_score"):
        assert higher_is_better_for(name) is True
    for name in ("loss", "val/RMSE", "top1_error", "eval_perplexity", "error_rate"):
        assert higher_is_better_for(name) is False
    for name in ("val/top1", "valAcc", "cifar/test/acc", "mAP50-95", "mIoU", "Accuracy (%)"):
        assert higher_is_better_for(name) is True
    for name in ("total_loss", "log_loss", "Loss/val", "recall_error", "mean_squared_error"):
        assert higher_is_better_for(name) is False
    for name in ("time_to_accuracy", "std_acc", "val/-loss", "foo"):
        with pytest.raises(InputError, match="Set --better"):
            higher_is_better_for(name)
    for name in ("neg_log_loss", "accuracy_drop", "loss_scale", "brier_score", "1-acc", "-loss"):
        with pytest.raises(InputError, match="Set --better"):
            higher_is_better_for(name)
    assert not commands_question(PYTHON, PYTHON, "acc", better="lower").commands.higher_is_better


def test_a_title_names_what_differs():
    assert differing_words("t --lr 1 -s {seed}", "t --lr 2 -s {seed}") == ("--lr 1", "--lr 2")
    assert differing_words("t {seed}", "t --amp {seed}") == ("no --amp", "--amp")
    assert differing_words("t --amp", "t") == ("--amp", "no --amp")
    assert differing_words("python a.py 1", "python b.py 1") == ("a.py", "b.py")


def test_scripts_their_imports_and_their_settings_are_followed_but_outputs_are_not(tmp_path):
    (tmp_path / "train.py").write_text("import model")
    for name in ("model.py", "fast.yaml", "result.json", "other.py"):
        (tmp_path / name).write_text("")
    old, new = f"{PYTHON} -m train --out result.json", f"{PYTHON} train.py --config=fast.yaml"
    commands = commands_question(old, new, "loss", folder=tmp_path).self_contained().commands
    assert {Path(file).name for file in commands.files} == {"train.py", "model.py", "fast.yaml"}
    (tmp_path / "model.py").write_text("width = 2")
    assert commands.change_since() == f"{tmp_path / 'model.py'} has changed."


def test_a_stored_command_cannot_hide_behind_control_characters():
    commands = commands_question(f"{PYTHON} 'a\r\x1b[2Kb'", PYTHON, "loss").commands
    assert r"'a\r\x1b[2Kb'" in commands.describe()

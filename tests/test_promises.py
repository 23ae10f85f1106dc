"""What a release promises: its commands and names keep working, and its files keep opening.

Add to these lists and fixtures. Never take from them, and never write a fixture again.
"""

import inspect
import shutil
import tomllib
from operator import attrgetter
from pathlib import Path

import h5py
import numpy as np
import pytest
import typer

import workbench_core as tb
from workbench_core import cli
from workbench_core.backend.engine.session import Session
from workbench_core.client.hosts.known import saved_hosts
from workbench_core.lessons.files import load_lesson
from workbench_core.store.ticket import host_of, runs_on_hosts

FIXTURES = Path(__file__).with_name("fixtures") / "format-1"
COMMANDS = {
    "run": "--set --out --folds --seeds --on --dry-run --trust --json",
    "resume": "--data --on --device --trust --code",
    "steer": "",
    "trim": "",
    "branch": "--at --on --out --set --data --trust --code",
    "show": "--json",
    "diagnose": "--try --trust --json",
    "verdict": (
        "--try --set --seeds --quick --tune-lr --only --folds --target --equal --dry-run --out "
        "--on --trust --json"
    ),
    "ablate": (
        "--set --cumulative --order --seeds --quick --tune-lr --only --folds --target --equal "
        "--on --dry-run --out --trust --json"
    ),
    "judge": "--old --new --metric --seeds --better --folder --timeout --warm-up --out --json",
    "tune": "--for --out --set --budget --on --trust --json",
    "studies": "--seeds --out --dry-run --trust --json",
    "sweep": (
        "--set --seeds --grid --search --trials --detach --cluster --partition --minutes --gpus "
        "--memory --on --confirm --out --trust --json"
    ),
    "queue": "--cluster --partition --minutes --gpus --memory --on --json",
    "runs": "--search --sort --out --json",
    "label": "--name --tags --note",
    "compare": "--metric --by --group-seeds --out",
    "suspects": "--data --device --trust --code --json",
    "duplicates": "--set --trust --json",
    "evaluate": "--split --view --out --data --device --trust --code --json",
    "predict": "--text --length --temperature --top-k --seed --out --device --trust --code",
    "explain": (
        "--sample --method --class --labelled --layer --patch --split --repeats --by-loss --out "
        "--data --device --trust --code --json"
    ),
    "export": "--to --out --data --trust --code",
    "lessons": "--json",
    "lesson": "--seeds --steps --check --out --answers-last --trust --json",
    "make-lesson": "--out --title --text --question --measure --explanation --attach --trust",
    "attach-run": "--out --arm --round --trust",
    "tally": "--out --hide-names --json",
    "check-data": "--set --trust --json",
    "hints": "--set --out --trust --json",
    "race-loaders": "--set --trust --json",
    "tricks": "--set --trust --json",
    "reproduce": "--data --seeds --only --set --save --list --json",
    "doctor": "--on --json",
    "hosts": "--program --json",
    "attach": "--forget",
    "serve": "",
}
LIVE = "model data collate"
MEASURING = "seeds quick only folds target equal tune_lr on"
FUNCTIONS = {
    "watch": "model out name settings metric total_steps probe_every",
    "Watcher.log": "self step metrics epoch",
    "Watcher.close": "self",
    "train": f"experiment settings out on trust {LIVE} progress",
    "resume": "path trust data device on model collate code progress",
    "open_run": "path",
    "diagnose": "run",
    "Run.diagnose": "self",
    "load_experiment": "source",
    "Experiment.from_table": "table folder",
    "Experiment.to_table": "self",
    "Experiment.to_toml": "self",
    "Experiment.with_values": "self values",
    "verdict": f"experiment tried settings {LIVE} {MEASURING} max_seconds trust progress",
    "ablate": f"experiment settings {LIVE} cumulative order {MEASURING} max_seconds trust progress",
    "cross_validate": f"experiment settings {LIVE} folds seeds on max_seconds trust progress",
    "sweep": (
        f"experiment settings {LIVE} seeds grid search trials confirm detach on cluster partition "
        "minutes gpus memory trust progress"
    ),
    "judge": "old new metric seeds better folder timeout warm_up progress",
    "open_study": "study",
    "resume_study": f"study add_seeds {LIVE} max_seconds trust progress",
    "suspects": f"run {LIVE} device trust code progress",
    "duplicates": "experiment settings trust progress",
    "reproduce": "name settings data seeds only progress",
    "tally": "folder hide_names",
    "export": "run to out data trust code progress",
    "evaluate": f"run split {LIVE} device trust code progress",
    "predict": "run inputs text seed length temperature top_k model collate device trust code "
    "progress",
    "explain": "run image sample method target labelled layer patch model data device trust code",
    "feature_importance": f"run split repeats by_loss {LIVE} device trust code progress",
    "Run.model": "self name into trust code",
    "Run.save": "self path",
    "Run.curve": "self metric by",
    "Run.curves": "self by",
    "Run.figure": "self metrics by",
    "Run.weights": "self model",
}
DATA_CHOICES = {
    "image_size": ["auto", 64, [360, 480]],
    "resize": ["squash", "crop", "pad"],
    "interpolation": ["bilinear", "bicubic"],
    "label_columns": [["oak", "ash"]],
    "arguments": [{"root": "photos", "size": [32, 32], "train": True}],
    "input_keys": [["image", "age"], [0, 1]],
    "target_key": ["auto", "label", 2],
    "class_count": ["auto", 12],
    "collate": [""],
    "tensors": ["auto", "untouched", "float32", "converted"],
    "tag_separator": ["auto", "space", "none", "|"],
    "id_column": ["auto", "PassengerId"],
    "column_types": [{"age": "numbers", "zip": "words", "member": "booleans", "born": "dates"}],
    "date_order": ["auto", "day_first", "month_first"],
    "annotation_format": ["auto", "coco", "voc", "yolo"],
    "annotation_files": [["train.json"]],
    "box_format": ["auto", "xywh", "xyxy", "xyxy_from_1", "cxcywh"],
    "box_units": ["auto", "pixels", "file_pixels", "shares"],
    "box_frame": ["auto", "upright", "stored"],
    "keep_difficult": [True, False],
    "missing_labels": ["auto", "background", "ignore"],
    "encoding": ["cp1252", "shift_jis"],
    "delimiter": ["auto", ",", ";", "|", "tab", "space"],
    "sheet": ["auto", "Results"],
    "pixel_range": ["auto", [0, 4095]],
    "layout": ["auto", "class_folders", "file_names", "table"],
    "name_pattern": ["^(.+)_"],
    "mask_files": ["labels"],
    "mask_values": [[0, 255]],
    "mask_others": ["auto", "nearest", "ignore", "foreground"],
    "mask_frame": ["auto", "upright", "stored"],
    "sentence_columns": [["english", "french"]],
    "quoted_cells": ["auto", "yes", "no"],
    "rules": ["auto", 1, 2],
    "on_device": ["auto", "on", "off"],
    "array_kind": ["auto", "images"],
}
MODEL_CHOICES = {
    "source": ["torchvision.models:resnet18"],
    "pretrained_prefix": ["auto", "state_dict.model.", "encoder. -> backbone."],
    "inputs": [[], ["input_ids", "attention_mask"]],
    "output": ["auto", "all", "logits", "0", "aux.1"],
    "ends_with": ["logits", "softmax", "sigmoid"],
    "one_logit": ["keep", "replace"],
    "batch_norm": ["auto", "frozen", "live"],
}
RESULT = "figure table save"
MEMBERS = {
    "Run": (
        "status steps experiment environment classes metrics tricks warnings error loader skipped "
        "files git watched normalisation"
    ),
    "Curve": "x values",
    "Finding": "title message to_json",
    "Verdict": f"quality speed memory warm_up notes reused summary method study {RESULT} to_json",
    "Ablation": f"{RESULT} to_json",
    "CrossValidation": f"score each metric summary method study {RESULT} to_json",
    "Sweep": f"winner confirmation settings importance mean summary study {RESULT} to_json",
    "Suspects": f"{RESULT} to_json",
    "Duplicates": f"{RESULT} to_json",
    "Reproduction": "table save to_json",
    "Tally": f"{RESULT} to_json",
    "Evaluation": f"{RESULT} to_json",
    "HeatMap": f"{RESULT} to_json",
    "FeatureImportance": f"{RESULT} to_json",
    "Predictions": RESULT,
    "TrickbenchError": "exit_status",
}
FIGURE_FLAGS = {
    "--size",
    "--title",
    "--x-label",
    "--y-label",
    "--text-size",
    "--dpi",
    "--editable-text",
}
SAVE_FIGURES = {
    "run",
    "verdict",
    "ablate",
    "judge",
    "studies",
    "sweep",
    "compare",
    "evaluate",
    "explain",
}


def test_every_command_keeps_its_flags_and_is_in_the_manual():
    commands = typer.main.get_command(cli.commands).commands
    assert set(commands) - {"gui"} == set(COMMANDS)
    manual = (Path(__file__).parents[1] / "docs" / "commands.md").read_text("utf-8")
    for name, flags in COMMANDS.items():
        found = {flag for each in commands[name].params for flag in each.opts if flag[:2] == "--"}
        shaping = FIGURE_FLAGS if name in SAVE_FIGURES else set()
        assert found == set(flags.split()) | shaping, name
        assert f"`trickbench {name}" in manual and all(flag in manual for flag in found), name


def test_the_keys_of_the_data_keep_their_values():
    for key, values in DATA_CHOICES.items():
        for value in values:
            assert tb.Experiment.from_table({"data": {key: value}}).to_table()["data"][key] == value


def test_the_optimizers_keep_their_names_and_options():
    options = {
        "sgd": "nesterov",
        "adam": "beta2 eps",
        "adamw": "beta2 eps",
        "muon": "matrix_lr_factor scale nesterov ns_steps fixed_norm beta1 beta2 eps",
        "schedule_free": "warmup_steps beta2 eps",
        "lion": "beta2",
        "lamb": "beta2 eps max_grad_norm trust_clip always_adapt",
        "adafactor": "beta2_decay d",
        "rmsprop": "alpha eps centered",
        "timm:adan": "",
        "file.py:Class": "",
    }
    for name, promised in options.items():
        train = tb.Experiment.from_table({"train": {"optimizer": name, "lr": "auto"}}).train
        assert set(promised.split()) <= train.optimizer_entry.options.specs().keys()


def test_the_tricks_of_speed_records_and_recipes_keep_their_names():
    names = """
        whitening dirac bias_rate lookahead tta alternating_flips reflect_padding validation_size
        progressive_resizing balanced_sampling stochastic_depth zero_init_residual blur_pool sam swa
        winograd hard_examples
        distillation focal_loss
    """
    for name in names.split():
        assert name in tb.Experiment.from_table({"tricks": {name: True}}).tricks
    for kind in ("linear", "wsd"):
        tb.Experiment.from_table({"tricks": {"schedule": {"kind": kind}}})
    assert tb.Experiment.from_table({"train": {"validate_every": 0}}).train.validate_every == 0
    for template in ("speedrun", "cifar-speedrun"):
        assert tb.load_experiment(template).tricks


def test_the_keys_of_the_model_keep_their_values():
    imported = {"source": "timm:resnet18", "pretrained": "last.ckpt"}
    for key, values in MODEL_CHOICES.items():
        for value in values:
            experiment = tb.Experiment.from_table({"model": imported | {key: value}})
            assert experiment.to_table()["model"][key] == value


def test_the_python_names_keep_their_arguments():
    errors = {"InputError", "RunFailed", "TrickbenchError"}
    classes_and_functions = {name.partition(".")[0] for name in (*FUNCTIONS, *MEMBERS)}
    assert set(tb.__all__) == classes_and_functions | errors | {"Stopped", "__version__"}
    for name, arguments in FUNCTIONS.items():
        found = inspect.signature(attrgetter(name)(tb)).parameters
        assert set(arguments.split()) <= set(found), name
        positional = [key for key, each in found.items() if each.kind != each.KEYWORD_ONLY]
        promised = [key for key in arguments.split() if key in positional]
        assert positional[: len(promised)] == promised, name
    for name, members in MEMBERS.items():
        public_class = getattr(tb, name)
        found = {*dir(public_class), *getattr(public_class, "model_fields", ())}
        assert set(members.split()) <= found, name
    assert issubclass(tb.Stopped, KeyboardInterrupt)
    assert all(issubclass(getattr(tb, name), tb.TrickbenchError) for name in errors)


def contains(opened, stored):
    """Whether all that was stored is in what was opened. Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and contains(opened[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(contains, opened, stored))
    return opened == stored


def test_an_experiment_of_format_1_opens_whole():
    path = FIXTURES / "experiment.toml"
    assert contains(tb.load_experiment(path).to_table(), tomllib.loads(path.read_text("utf-8")))


def test_a_lesson_of_format_1_opens_whole():
    path = FIXTURES / "rates.lesson"
    assert contains(load_lesson(path).to_table(), tomllib.loads(path.read_text("utf-8")))


def test_a_run_of_format_1_opens_whole_and_resumes(tmp_path):
    path = Path(shutil.copy(FIXTURES / "run.h5", tmp_path))
    run = tb.open_run(path)
    assert (run.status, run.steps, len(run.classes)) == ("stopped", 7, 10)
    assert run.experiment == tb.load_experiment(FIXTURES / "experiment.toml")
    assert run.tricks["histograms"]["effective"]
    with h5py.File(FIXTURES / "run.h5") as file:
        losses = file["metrics/train/loss/value"][...]
        np.testing.assert_array_equal(run.curve("train/loss"), [range(1, 8), losses])
        assert run.weights().keys() == file["weights"].keys()
        for key, values in run.weights().items():
            np.testing.assert_array_equal(values, file["weights"][key])
    assert Session(path).resume() == "finished"
    Session(tmp_path / "again.h5").start(run.experiment)
    _, resumed = tb.open_run(path).curve("train/loss")
    _, again = tb.open_run(tmp_path / "again.h5").curve("train/loss")
    assert len(resumed) == 10 and resumed == pytest.approx(again, rel=1e-3)


def test_saved_hosts_and_the_note_of_a_run_on_a_host_keep_opening(home):
    folder = shutil.copytree(FIXTURES.with_name("detached-1"), home / "config")
    (folder / "away.h5.live").mkdir()
    (folder / "host.json").rename(folder / "away.h5.live" / "host.json")
    assert saved_hosts() == {"lab": "~/trickbench/.venv/bin/trickbench"}
    assert [host_of(run) for run in runs_on_hosts(folder)] == ["lab"]
    assert tb.Experiment.from_table({"data": {"source": "host:/a"}}).data.source == "host:/a"

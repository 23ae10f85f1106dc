"""Reading, changing and saving experiments."""

import dataclasses
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core import Experiment, InputError, load_experiment
from workbench_core.spec.experiment.files import parse_experiment, parse_settings, save_experiment

DEFAULT = Experiment.from_table({})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.epoch=3", "Did you mean 'epochs'"),
        ("trian.lr=1", "Did you mean 'train'"),
        ("lr=1", "Did you mean 'train.lr'"),
        ("tricks.ampp=true", "Did you mean 'amp'"),
        ("tricks.amp.dtyp=bf16", "Did you mean 'dtype'"),
        ("tricks.amp=fp16", r"true, false or a table of options \(dtype, scaler\)"),
        ("tricks.amp.dtype=fp8", "'bf16' or 'fp16' or 'auto', not 'fp8'"),
        ("train.lr=fast", "train.lr must be a number"),
        ("train.lr=nan", "train.lr must be a number"),
        ("train.lr=-1", "from 0 to"),
        ("train.batch_size=0", "from 1 to"),
        ("train.epochs=true", "a whole number"),
        ("train.epochs=2.5", "a whole number"),
        ("train.epochs.x=1", "has no keys inside it"),
        ("train=3", "must be a table"),
        ("model.source=smal-cnn", "Did you mean 'small-cnn'"),
        ("task=classify", "Did you mean 'classification'"),
        ("format=2", "Upgrade Trickbench"),
        ("data.source=", "must name"),
        ("train.lr", "not KEY=VALUE"),
    ],
)
def test_a_wrong_setting_names_the_cause(setting, message):
    with pytest.raises(InputError, match=message):
        DEFAULT.with_values(parse_settings([setting]))


@pytest.mark.parametrize(
    ("text", "names"),
    [("7", ["7"]), ("a, b", ["a", "b"]), ("[a,b]", ["a", "b"]), ('"a,b"', ["a,b"]), ("[]", [])],
)
def test_a_list_of_columns_needs_no_quotes(text, names):
    assert parse_settings([f"data.ignore_columns={text}"]) == {"data.ignore_columns": names}


def test_a_setting_is_read_as_toml_or_else_as_text():
    settings = ["name=2024", "train.lr=.5", "train.optimizer=sgd", "tricks.amp={dtype='fp16'}"]
    changed = DEFAULT.with_values(parse_settings([*settings, "tricks.accumulation.steps=2"]))
    assert (changed.name, changed.train.lr, changed.train.optimizer) == ("2024", 0.5, "sgd")
    assert (changed.tricks["amp"].dtype, changed.tricks["accumulation"].steps) == ("fp16", 2)


def test_an_experiment_cannot_be_changed_in_place():
    with pytest.raises(dataclasses.FrozenInstanceError):
        DEFAULT.seed = 1
    with pytest.raises(TypeError):
        DEFAULT.tricks["amp"] = True
    with pytest.raises(ValueError, match="frozen"):
        DEFAULT.train.lr = 1


@given(
    name=st.text() | st.sampled_from(["\x1b", "\\e", '\\\x1b"""', "\x7f"]),
    lr=st.floats(0, 1e6),
    steps=st.integers(1, 10**9) | st.just("auto"),
    amp=st.sampled_from([True, False, {"dtype": "fp16"}]),
)
def test_any_experiment_survives_its_own_toml(name, lr, steps, amp):
    values = {"name": name, "train.lr": lr, "train.steps": steps, "tricks.amp": amp}
    experiment = DEFAULT.with_values(values)
    assert parse_experiment(experiment.to_toml()) == experiment
    assert tomllib.loads(experiment.to_toml())["train"]["batch_size"] == 128


any_value = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
KEYS = ["seed", "task", "data", "data.source", "model", "model.source", "model.nodes", "models"]


@given(key=st.sampled_from([*KEYS, "train.steps", "tricks", "tricks.amp"]), value=any_value)
def test_any_value_is_taken_or_refused_with_a_message(key, value):
    try:
        changed = DEFAULT.with_values({key: value})
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert parse_experiment(changed.to_toml()) == changed


def test_model_is_short_for_models_main():
    short = parse_experiment('[model]\nsource = "mlp"')
    assert short == parse_experiment('[models.main]\nsource = "mlp"')
    assert short == DEFAULT.with_values({"models.main.source": "mlp"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_open_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('name = "猫"\r\nseed = 3\r\n'.encode(encoding))
    assert load_experiment(tmp_path / "a.toml") == DEFAULT.with_values({"name": "猫", "seed": 3})


def test_relative_paths_start_at_the_file_and_move_with_it(tmp_path):
    (tmp_path / "old").mkdir()
    experiment = DEFAULT.with_values({"data.source": tmp_path / "old" / "pictures"})
    save_experiment(experiment, tmp_path / "old" / "a.toml")
    (tmp_path / "old").rename(tmp_path / "new")
    moved = load_experiment(tmp_path / "new" / "a.toml")
    assert moved == DEFAULT.with_values({"data.source": tmp_path / "new" / "pictures"})


def test_saving_never_replaces_a_run(fit):
    run = fit({"train.steps": 1})
    with pytest.raises(InputError, match="never overwritten"):
        save_experiment(DEFAULT, run.path)


def node(name, *inputs, op="relu"):
    table = {"id": name, "op": op}
    if inputs:
        table["inputs"] = list(inputs)
    return table


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("a", "b"), node("b", "a")], "cycle"),
        ([node("a"), node("a")], "Two nodes"),
        ([node("first"), node("b", "frist")], "Did you mean 'first'"),
        ([node("a"), node("b", "a", "input")], "takes one input"),
        ([node("a/b")], "needs an id"),
        ([node("a", op="conv")], "Did you mean 'conv2d'"),
    ],
)
def test_a_broken_graph_names_the_cause(nodes, message):
    with pytest.raises(InputError, match=message):
        DEFAULT.with_values({"model.nodes": nodes})


def test_nodes_may_be_listed_in_any_order():
    drawn = DEFAULT.with_values({"model.nodes": [node("b", "a"), node("a", "input")]})
    assert [each.id for each in drawn.models["main"].nodes] == ["a", "b"]
    assert parse_experiment(drawn.to_toml()) == drawn

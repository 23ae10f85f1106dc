"""Tricks, losses and metrics from a user's own file."""

import shutil

import pytest

from tests.support.runs import SGD, assert_same_run, assert_same_weights
from workbench_core import InputError, RunFailed, load_experiment, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.locations import resource
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.files import save_experiment
from workbench_core.spec.experiment.user_code import trust

EXAMPLE = resource("examples", "my_ideas.py")


def test_the_example_gives_three_toggles_with_options_and_cards(small):
    catalog = small.with_values({"plugins": [EXAMPLE]}).catalog
    own = [entry for entry in catalog if entry.group == "Your own"]
    assert [entry.name for entry in own] == [
        "gradient_centralisation",
        "focal_loss",
        "top_accuracy",
    ]
    assert own[0].card.trap.startswith("It is for weights only")
    assert own[1].options.specs()["gamma"].help.endswith("0 is plain cross-entropy.")


def test_the_examples_reduce_to_cross_entropy_and_accuracy(fit):
    trust([EXAMPLE])
    own = {"tricks.focal_loss.gamma": 0, "tricks.top_accuracy.guesses": 1}
    run = fit(SGD | {"plugins": [EXAMPLE]} | own)
    assert_same_weights(run, fit(SGD), within=1e-5)
    assert run.metrics["val/top_accuracy"] == run.metrics["val/accuracy"]
    centred = fit({"plugins": [EXAMPLE], "tricks.gradient_centralisation": True})
    assert centred.tricks["gradient_centralisation"]["evidence"] == {
        "tensors_centred": 4,
        "before_update": "changed the gradients, first seen at step 1",
    }


def test_a_plugin_runs_only_once_trusted_and_its_run_opens_without_the_file(cli, small, tmp_path):
    file = tmp_path / "mine.py"
    marker = tmp_path / "ran"
    out = tmp_path / "run.h5"
    file.write_text(EXAMPLE.read_text() + f"\nopen({str(marker)!r}, 'w').close()\n")
    save_experiment(
        small.with_values({"plugins": [file], "tricks.focal_loss": True}), tmp_path / "e.toml"
    )
    assert '"./mine.py"' in (tmp_path / "e.toml").read_text()
    listed = cli("tricks", tmp_path / "e.toml", "--json").json()
    assert "focal_loss" in [trick["name"] for trick in listed]
    assert "--trust" in cli("run", tmp_path / "e.toml", "--out", out).wait(2).err
    assert not marker.exists() and not out.exists()
    cli("run", tmp_path / "e.toml", "--out", out, "--trust").wait()
    shutil.move(file, tmp_path / "gone.py")
    assert open_run(out).experiment.tricks["focal_loss"].gamma == 2
    with pytest.raises(InputError, match="Cannot read"):
        load_experiment(tmp_path / "e.toml")


def test_state_is_resumed_and_options_are_checked(fit, plugin, small):
    files = plugin("""
@dataclass
class Drift:
    way: Literal["up", "down"] = "up"
    _total = 0
    def after_step(self, model, step):
        self._total += torch.rand(()) * 1e-3
        model.head.bias[0] += self._total
    def state_dict(self):
        return {"total": self._total}
    def load_state_dict(self, state):
        self._total = state["total"]
""")
    stopped = fit(files | {"tricks.drift": True}, stop_at=5)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), fit(files | {"tricks.drift": True}))
    with pytest.raises(InputError, match="must be 'up' or 'down'"):
        small.with_values(files | {"tricks.drift.way": "left"})


def test_a_plugin_that_changes_nothing_says_so(fit, plugin):
    run = fit(
        plugin("class Idle:\n    def before_update(self, model, step): pass")
        | {"tricks.idle": True}
    )
    assert not run.tricks["idle"]["effective"] and "not seen to change" in run.warnings[0]


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("class Bad(:", InputError, "not valid Python"),
        ("class Bad: pass", InputError, "no class with any of the methods"),
        ("class Amp:\n  def loss(s, o, t): 0", InputError, "already a trick 'amp'"),
        ("class Bad:\n  k: int = 1\n  def loss(s, o, t): 0", InputError, "needs @dataclass"),
        ("@dataclass\nclass Bad:\n  k: int = 'a'\n  def loss(s, o, t): 0", InputError, "line 6"),
        ("@dataclass\nclass Bad:\n  k: list = []\n  def loss(s, o, t): 0", InputError, "line 6"),
        (
            "class Bad:\n  def loss(s, o, t): return o.mean()",
            RunFailed,
            "one value for each sample",
        ),
        (
            "class Bad:\n  def change_batch(s, x, y, n): return x",
            RunFailed,
            "inputs and the targets",
        ),
        ("class Bad:\n  def after_step(s, m, n): 1 / 0", RunFailed, "ZeroDivisionError at line 5"),
    ],
)
def test_a_faulty_file_gets_a_message(fit, plugin, text, kind, message):
    with pytest.raises(kind, match=message):
        fit(plugin(text) | {"tricks.bad": True})


def test_an_own_loss_conflicts_with_changes_to_cross_entropy(small):
    with pytest.raises(InputError, match="replaces the cross-entropy"):
        small.with_values({"plugins": [EXAMPLE], "tricks.focal_loss": True, "tricks.mixup": True})


def test_a_users_trick_keeps_a_name_that_a_later_release_has_given_to_one_of_ours(fit, tmp_path):
    file = tmp_path / "mine.py"
    names = {"Tta": "tta", "Distillation": "distillation", "BlurPool": "blur_pool"}
    method = "    def change_batch(self, inputs, targets, step): return inputs + 1, targets"
    file.write_text("".join(f"class {name}:\n{method}\n" for name in names))
    user_code.trust([file])
    tricks = dict.fromkeys(names.values(), True)
    run = fit({"plugins": [str(file)], "tricks": tricks, "train.steps": 1})
    assert all(run.tricks[name]["effective"] for name in tricks)
    assert not TrainedModel.load(run.path).tricks and not run.experiment.earlier_runs()

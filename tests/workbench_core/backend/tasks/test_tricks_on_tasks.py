"""Every trick takes effect on every task, except for the pairs that are listed here."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.runs import ANY_SIZE, NEED_A_RESIDUAL
from tests.support.scripts import export_script
from tests.support.tasks import TABLES, tiny
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.tricks import TRICKS

_MIXING = {"mixup", "cutmix", "distillation"}
"""These need one label for each sample."""
_WITHOUT_CLASSES = _MIXING | {"class_weights", "label_smoothing", "focal_loss"}
_FOR_PLAIN_MODELS = {"whitening", "tta"}
REFUSED = {
    "classification": set(),
    "multilabel": set(),
    "regression": _WITHOUT_CLASSES,
    "autoencoder": {"tta"} | _WITHOUT_CLASSES,
    "gan": _FOR_PLAIN_MODELS | _WITHOUT_CLASSES | {"lr_finder", "per_sample_gradients", "sam"},
    "segmentation": _MIXING,
    "detection": _FOR_PLAIN_MODELS | _WITHOUT_CLASSES | {"compile", "per_sample_gradients"},
    "instances": _FOR_PLAIN_MODELS | _WITHOUT_CLASSES | {"compile", "per_sample_gradients"},
    "translation": _FOR_PLAIN_MODELS | _MIXING | {"class_weights", "per_sample_gradients"},
    "language_model": _MIXING | {"class_weights", "tta", "progressive_resizing"},
    "text_classification": {"tta", "progressive_resizing", "validation_size"},
}
"""The tricks that need something which the task does not provide."""
for task in ("gan", "detection", "instances", "translation"):
    REFUSED[task] = REFUSED[task] | {"progressive_resizing"}
for task in set(REFUSED) - {"classification", "multilabel", "text_classification"}:
    REFUSED[task] = REFUSED[task] | {"balanced_sampling", "hard_examples"}
    if task != "regression":
        REFUSED[task] |= {"validation_size"}

NEED_A_GPU = {
    "tf32": "needs an NVIDIA GPU",
    "cudnn_benchmark": "needs an NVIDIA GPU",
    "empty_cache": "no cache",
}
_WITHOUT_RESIDUALS = set(TASKS.names()) - {"detection", "language_model", "text_classification"}
NOTHING_TO_ACT_ON = {
    **{
        (task, name): "no residual branch"
        for task in _WITHOUT_RESIDUALS
        for name in NEED_A_RESIDUAL
    },
    ("regression", "blur_pool"): "nothing to blur",
    ("translation", "blur_pool"): "nothing to blur",
    ("regression", "alternating_flips"): "It needs images",
    ("regression", "reflect_padding"): "It needs images",
    ("regression", "progressive_resizing"): "It needs images",
    ("regression", "validation_size"): "It needs images",
    ("translation", "alternating_flips"): "It needs images",
    ("translation", "reflect_padding"): "It needs images",
    **{
        (task, "winograd"): "no plain 3x3"
        for task in ("multilabel", "regression", "gan", "detection", "translation")
    },
    ("regression", "dirac"): "no convolution",
    ("regression", "whitening"): "not a plain convolution",
    ("regression", "tta"): "one image",
    ("translation", "dirac"): "no convolution",
    ("regression", "channels_last"): "feature maps",
    ("regression", "checkpointing"): "nothing but their inputs",
    ("translation", "inplace"): "no activation",
    ("translation", "channels_last"): "feature maps",
    ("translation", "checkpointing"): "no block",
    ("translation", "compile"): "GRUs",
    ("language_model", "alternating_flips"): "It needs images",
    ("language_model", "blur_pool"): "nothing to blur",
    ("language_model", "channels_last"): "feature maps",
    ("language_model", "dirac"): "no convolution",
    ("language_model", "reflect_padding"): "It needs images",
    ("language_model", "whitening"): "not a plain convolution",
    ("language_model", "winograd"): "no plain 3x3",
    ("text_classification", "alternating_flips"): "It needs images",
    ("text_classification", "blur_pool"): "nothing to blur",
    ("text_classification", "channels_last"): "feature maps",
    ("text_classification", "cutmix"): "needs images",
    ("text_classification", "dirac"): "no convolution",
    ("text_classification", "inplace"): "no activation",
    ("text_classification", "mixup"): "means nothing",
    ("text_classification", "reflect_padding"): "It needs images",
    ("text_classification", "whitening"): "not a plain convolution",
    ("text_classification", "winograd"): "no plain 3x3",
}
"""The pairs whose model gives the trick nothing to do, each with part of the reason."""

EVIDENCE = {
    "seeds": lambda e: e["seeds"]["torch"] == 7 and len(e["first_draws"]) == 3,
    "deterministic": lambda e: len(set(e["tensors_equal_in_two_passes"].split(" of "))) == 1,
    "init": lambda e: e["layers"] > 0 and min(e["weight_std"].values()) > 0,
    "dirac": lambda e: e["identity_filters"] > 0,
    "whitening": lambda e: 0.9 < e["highest_output_variance"] <= 1,
    "winograd": lambda e: e["share_of_multiplications"] < 1 and e["largest_relative_error"] < 1e-4,
    "zero_init_residual": lambda e: e["branches_at_zero"] == e["branches"] > 0,
    "blur_pool": lambda e: e["max_pools_blurred"] + e["convolutions_blurred"] > 0,
    "stochastic_depth": lambda e: e["branches"] > 0 and e["highest_rate"] == 0.1,
    "inplace": lambda e: e["layers_in_place"] > 0 and e["bytes_not_allocated"] > 0,
    "channels_last": lambda e: e["in_channels_last"] > 0,
    "freeze": lambda e: e["parameters_frozen"] > 0 and e["parameters_training"] > 0,
    "lora": lambda e: e["adapters_moved"] > 0 and 0 < e["share_of_weights_trained"] < 1,
    "ddp": lambda e: e["ranks"] == 2 and e["weights_equal_on_all_ranks"],
    "amp": lambda e: e["layer_dtypes"]["bfloat16"] > 0,
    "checkpointing": lambda e: e["activation_bytes"] < e["activation_bytes_without"],
    "compile": lambda e: e["graphs"] > 0,
    "accumulation": lambda e: e["micro_batches_per_step"] == 2,
    "overfit_batch": lambda e: e["samples"] > 0 and e["last_loss"] != e["first_loss"],
    "alternating_flips": lambda e: e["mirrored_in_first_epoch"] > e["mirrored_in_both"] == 0,
    "reflect_padding": lambda e: e["pixels_no_longer_black"] > 0,
    "progressive_resizing": lambda e: len(e["first_step_at_size"]) > 1,
    "validation_size": lambda e: e["validation_size"] != e["training_size"],
    "balanced_sampling": lambda e: e["rarest_class"]["draws"] > e["rarest_class"]["samples"],
    "hard_examples": lambda e: e["draws_per_epoch_if_easy"] < e["draws_per_epoch_if_hard"],
    "mixup": lambda e: e["batches_mixed"] > 0 and e["mean_share_mixed_in"] > 0,
    "cutmix": lambda e: e["batches_mixed"] > 0 and e["mean_share_mixed_in"] > 0,
    "class_weights": lambda e: max(e["lightest"].values()) < max(e["heaviest"].values()),
    "label_smoothing": lambda e: e.get("target_of_the_others") or e["spread"],
    "focal_loss": lambda e: 0 < e["first_share_of_plain_loss"] < 1,
    "distillation": lambda e: e["first_divergence"] > 0,
    "sam": lambda e: e["relative_change_of_first_gradient"] > 0,
    "swa": lambda e: e["steps_averaged"] > 1 and e["distance_from_trained_weights"] > 0,
    "fused_optimizer": lambda e: e["tensors_fused"] > 0,
    "set_to_none": lambda e: e["bytes_freed_each_step"] > 0,
    "forget_zero_grad": lambda e: e["norm_of_sum"] != e["norm_of_last_gradient"],
    "layer_rates": lambda e: len(e["first_rates"]) > 1,
    "no_decay": lambda e: e["parameters_exempt"] > 0 and e["parameters_decayed"] > 0,
    "bias_rate": lambda e: len(set(e["first_rates"].values())) > 1,
    "lr_finder": lambda e: e["rate_found"] > 0,
    "schedule": lambda e: e["highest_rate"] > e["last_rate"] and e["steps_advanced"] > 1,
    "anomaly": lambda e: e["steps_checked"] > 1,
    "gradient_hooks": lambda e: max(e["largest_norm"].values()) > 0,
    "clipping": lambda e: e["steps_clipped"] > 0,
    "lookahead": lambda e: e["updates"] > 0 and e["first_distance_pulled_back"] > 0,
    "tta": lambda e: e["views"] == 2 and e["mean_change_of_outputs"] > 0,
    "ema": lambda e: e["updates"] > 1 and e["distance_from_trained_weights"] > 0,
    "inference_mode": lambda e: e["batches"] > 0,
    "best_weights": lambda e: e["best_step"] > 0,
    "early_stopping": lambda e: e["best_step"] > 0,
    "tensorboard": lambda e: e["points"] > 0,
    "histograms": lambda e: e["layers"] > 0 and e["probes"] > 0,
    "per_sample_gradients": lambda e: e["largest_norm"] > e["smallest_norm"] > 0,
    "memory_summary": lambda e: e["weights_bytes"] > 0 and e["gradients_bytes"] > 0,
    "host_waits": lambda e: e["probes"] > 0 and e["calls_seen"] > 0,
    "sync_timing": lambda e: e["steps"] > 1 and e["fastest_ms"] > 0,
    "profiler": lambda e: e["steps_traced"] > 0 and e["operators"] > 0,
}
"""What each trick's evidence must show, if the trick is to count as having taken effect."""

OPTIONS = {
    "seeds": {"torch": 7},
    "amp": {"dtype": "bf16"},
    "winograd": {"fewest_channels": 1, "largest_map": 64},
    "accumulation": {"steps": 2},
    "lr_finder": {"steps": 10, "lowest": 1e-4, "highest": 0.01},
    "clipping": {"limit": 0.01},
    "ema": {"decay": 0.5},
    "swa": {"start": 0.0},
    "profiler": {"start": 2, "steps": 1},
}
"""Options under which a trick acts within a few steps. The other tricks keep their defaults."""

EXPENSIVE = {"ddp", "compile", "amp", "profiler", "tensorboard"}
KEPT_APART = {"swa", "freeze", "forget_zero_grad", "early_stopping", "cudnn_benchmark"}
"""These conflict with one of the cheap tricks, or would leave it nothing to do."""
ON_DATA = {
    "alternating_flips",
    "reflect_padding",
    "progressive_resizing",
    "validation_size",
    "balanced_sampling",
}
"""These need augmentation, a model for any size, or more than one batch."""
ON_THEIR_OWN = {"lr_finder", "hard_examples", "lora"}
CHEAP = set(TRICKS.names()) - ON_DATA - EXPENSIVE - KEPT_APART - ON_THEIR_OWN
CHANGE_THE_WEIGHTS = [
    "init",
    "freeze",
    "amp",
    "accumulation",
    "overfit_batch",
    "mixup",
    "cutmix",
    "class_weights",
    "label_smoothing",
    "focal_loss",
    "distillation",
    "sam",
    "forget_zero_grad",
    "layer_rates",
    "no_decay",
    "bias_rate",
    "lookahead",
    "schedule",
    "clipping",
    "ema",
    "swa",
]


def tasks_with_slow(*slow_tasks):
    """Every task as a parameter, with the named ones marked as slow."""
    return [
        pytest.param(name, marks=pytest.mark.slow) if name in slow_tasks else name
        for name in TASKS.names()
    ]


@pytest.fixture
def fit_with(fit, small, task_data):
    """Trains a task for a few steps with the named tricks on."""

    def fit_with(task, tricks, settings=None):
        if task == "classification":
            base = small.with_values({"train.steps": 5, "train.batch_size": 8})
        else:
            base = tiny(task, task_data)
        if TASKS.get(task).family in ("boxes", "masks"):
            base = base.with_values({"train.steps": 3, "train.batch_size": 4})
        values = {name: OPTIONS.get(name, True) for name in tricks}
        if "distillation" in set(tricks) - REFUSED[task]:
            values["distillation"] = {"teacher": str(fit({"train.steps": 1}, base).path)}
        run = fit({"tricks": values, "train.weight_decay": 0.01, **(settings or {})}, base)
        assert run.status == "finished"
        return run

    return fit_with


def expected_reason(task, trick):
    """Part of the reason why the trick has no effect on the task, or None if it must have one."""
    if trick in REFUSED[task]:
        return "It needs "
    return NEED_A_GPU.get(trick) or NOTHING_TO_ACT_ON.get((task, trick))


def surprises(run, task):
    """The status of each trick in the run that did not do what the tables above expect."""
    found = {}
    for name in run.experiment.tricks:
        status = run.tricks[name]
        reason = status["evidence"].get("reason", "")
        expected = expected_reason(task, name)
        if expected is None:
            as_expected = status["effective"] and EVIDENCE[name](status["evidence"])
        else:
            warned = f"The trick '{name}' has no effect. {reason}" in run.warnings
            as_expected = not status["effective"] and expected in reason and warned
        if not as_expected:
            found[name] = status
    return found


def test_the_tables_cover_every_task_and_trick():
    assert set(REFUSED) == set(TASKS.names())
    assert {*EVIDENCE, *NEED_A_GPU} == set(TRICKS.names())


@pytest.mark.parametrize("task", TASKS.names())
def test_a_task_refuses_exactly_the_tricks_whose_needs_it_does_not_meet(task):
    refused = {trick.name for trick in TRICKS if TASKS.get(task).unmet_need(trick.needs)}
    assert refused == REFUSED[task]


def test_the_gradient_penalty_cannot_be_compiled(fit_with):
    run = fit_with("gan", ["compile"], {"task_options.loss": "wgan_gp", "train.steps": 1})
    assert not run.tricks["compile"]["effective"]
    assert "gradient of a gradient" in run.tricks["compile"]["evidence"]["reason"]


@pytest.mark.parametrize("task", tasks_with_slow(*set(TASKS.names()) - {"classification"}))
def test_cheap_tricks_take_effect_on_every_task(task, fit_with, tmp_path):
    run = fit_with(task, CHEAP)
    assert surprises(run, task) == {}
    export_script(run, tmp_path)  # The linter finds any import or helper that a trick left out.
    assert surprises(fit_with(task, KEPT_APART), task) == {}


@pytest.mark.parametrize("task", tasks_with_slow(*set(TASKS.names()) - {"classification", "gan"}))
def test_the_rate_finder_finds_a_rate_on_every_task_with_one_loss(task, fit_with):
    # Each batch holds all of the data, so that the loss falls by learning and not by chance.
    run = fit_with(task, ["lr_finder"], {"train.steps": 1, "train.batch_size": 200})
    assert surprises(run, task) == {}


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS.names())
def test_data_tricks_take_effect_on_every_task(task, fit_with):
    settings = {"train.steps": 2}
    if task not in TABLES:
        settings["data.augment"] = ["shift"]
    if task == "classification":
        settings["model.nodes"] = ANY_SIZE
    assert surprises(fit_with(task, ON_DATA, settings), task) == {}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "multilabel", "text_classification"])
def test_hard_examples_are_mined_on_every_task_with_labels(task, fit_with):
    run = fit_with(task, ["hard_examples"], {"train.steps": 2, "train.batch_size": 200})
    assert surprises(run, task) == {}


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS.names())
def test_lora_takes_effect_on_every_task_and_its_run_can_be_rebuilt(task, fit_with):
    run = fit_with(task, ["lora"], {"train.steps": 2})
    assert surprises(run, task) == {}
    assert TrainedModel.load(run.path).models.keys() == run.experiment.models.keys()


def test_tricks_that_do_nothing_are_found_out(fit_with, monkeypatch):
    for name in CHEAP:
        idle = replace(TRICKS.get(name), implementation="workbench_core.backend.tricks.base:Trick")
        monkeypatch.setitem(TRICKS.entries, name, idle)
    run = fit_with("classification", CHEAP)
    assert all(run.tricks[name]["evidence"]["reason"] for name in CHEAP)
    assert set(surprises(run, "classification")) == CHEAP


def assert_take_effect_together(tricks, task, fit_with):
    found = surprises(fit_with(task, tricks | {"freeze", "early_stopping", "checkpointing"}), task)
    # Checkpointing must run with these, but frozen layers may leave it no activations to save.
    found.pop("checkpointing", None)
    assert found == {}


@pytest.mark.slow
@pytest.mark.usefixtures("traced_graph_runs")
@pytest.mark.parametrize("task", TASKS.names())
def test_expensive_tricks_take_effect_on_every_task(task, fit_with):
    """Only this process can be spared the C++ compiler, so ranks and compiling are kept apart."""
    assert_take_effect_together(EXPENSIVE - {"compile"}, task, fit_with)
    assert_take_effect_together({"compile", "amp"}, task, fit_with)


@pytest.mark.parametrize(
    "task",
    [
        pytest.param(
            name, marks=pytest.mark.slow if name == "regression" else pytest.mark.exhaustive
        )
        for name in TASKS.names()
    ],
)
def test_ranks_train_with_compiled_kernels_and_the_other_expensive_tricks(task, fit_with):
    assert_take_effect_together(EXPENSIVE, task, fit_with)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS.names())
def test_a_trick_changes_the_weights_unless_it_is_refused(task, fit_with):
    """This holds the tricks to what they do, whatever their own evidence says."""

    def all_weights(tricks):
        run = fit_with(task, tricks, {"train.steps": 2})
        models = [run.weights(model) for model in run.experiment.models]
        return np.concatenate([np.ravel(each) for model in models for each in model.values()])

    plain = all_weights([])
    refused = {name for name in CHANGE_THE_WEIGHTS if expected_reason(task, name)}
    assert np.array_equal(all_weights(refused), plain)
    others = [name for name in CHANGE_THE_WEIGHTS if name not in refused]
    assert [name for name in others if np.array_equal(all_weights([name]), plain)] == []

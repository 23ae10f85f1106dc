"""Whole runs of models as people write them, with their tricks and their exports."""

import numpy as np
import pytest
import torch

from tests.support.runs import NEED_A_GPU
from tests.support.scripts import export_script, run_script, run_short_script
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.tasks.classification import Classification
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.training.builders import make_models
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.store.run import read_contents

HIDING_TRICK = """
class Hide:
    def change_batch(self, inputs, targets, step):
        return inputs | {"ids": inputs["ids"].clamp(max=6)}, targets
"""
HUGGING_FACE = """
import transformers

def bert(num_labels):
    config = transformers.BertConfig(
        vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=8, num_labels=num_labels,
    )
    return transformers.BertForSequenceClassification(config)
"""


@pytest.fixture
def tagging(written):
    """An experiment whose Dataset gives dicts of ids and masks."""
    table = {
        "data": {"source": f"{written}:sentences", "workers": 0},
        "model": {"source": f"{written}:Tagger"},
        "train": {"epochs": 2, "batch_size": 16, "lr": 0.05, "device": "cpu"},
    }
    return Experiment.from_table(table)


def warnings_of(run):
    return " ".join(read_contents(run.path).events("warning"))


def assert_script_repeats(run, folder):
    script, _ = export_script(run, folder)
    losses, weights = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)
    assert weights.keys() == run.weights().keys()


@pytest.mark.slow
def test_an_undone_softmax_in_a_dict_trains_as_the_plain_logits_do(fit, net, tmp_path):
    plain = fit({"model": net("z"), "train.epochs": 1})
    checkpoint = tmp_path / "last.ckpt"
    first = {f"model.{key}": torch.as_tensor(value) for key, value in plain.weights().items()}
    torch.save({"state_dict": first}, checkpoint)
    start = {"pretrained": str(checkpoint)}
    expected = fit({"model": net("z", **start), "train.epochs": 1})
    model = net("{'hidden': h, 'out': self.softmax(z)}", ends_with="softmax", **start)
    run = fit({"model": model, "train.epochs": 1})
    np.testing.assert_allclose(
        run.curve("train/loss")[1], expected.curve("train/loss")[1], atol=1e-4
    )
    assert "output out (10) is taken as the prediction" in warnings_of(run)
    assert_script_repeats(run, tmp_path / "script")
    short_script, _ = export_script(run, tmp_path / "short", "short-script")
    scores, _ = run_short_script(short_script)
    assert scores["accuracy"] == pytest.approx(run.curve("val/accuracy")[1][-1], abs=0.15)
    probabilities = open_run(run.path).model()(torch.rand(2, 1, 28, 28))["out"]
    torch.testing.assert_close(probabilities.sum(dim=1), torch.ones(2))


def test_a_run_of_an_earlier_release_keeps_its_rules(fit, net):
    """It replaced a head of one logit, and trained all that a tuple held."""
    run = fit({"model": net("Pair(z, h) if self.training else z", outputs=1), "train.steps": 1})
    facts = read_contents(run.path).facts
    del facts["plan"]["choices"]["model.output"], facts["plan"]["choices"]["model.one_logit"]
    task = Classification(
        experiment_of(facts, pinned=True), Schema((1, 28, 28), ["a", "b"], None, {})
    )
    built = make_models(task)["main"]
    assert (built.model.head.out_features, built.outputs) == (2, 2)


def test_several_inputs_train_with_probes_and_are_repeated_by_the_script(fit, tagging, tmp_path):
    plugin = tmp_path / "hide.py"
    plugin.write_text(HIDING_TRICK)
    trust([plugin])
    working = ("histograms", "per_sample_gradients", "accumulation", "inplace", "hide")
    switches = {f"tricks.{name}": True for name in (*working, "mixup", "cutmix")}
    run = fit({"plugins": [plugin], **switches}, base=tagging)
    tricks = read_contents(run.path).facts["tricks"]
    assert [name for name in working if not tricks[name]["effective"]] == []
    assert warnings_of(run).count("cannot know how to mix this data's inputs (mask, ids)") == 2
    assert_script_repeats(run, tmp_path / "script")


@pytest.mark.slow
def test_each_trick_works_on_several_inputs_or_says_why_not(fit, tagging):
    apart = {"overfit_batch", "forget_zero_grad", "checkpointing", "swa"}  # They clash with others.
    apart |= {"hard_examples", "lora"}
    reasons = {}
    for names in (apart, set(TRICKS.names()) - {*apart, *NEED_A_GPU, "compile", "ddp"}):
        run = fit({f"tricks.{name}": True for name in names} | {"train.epochs": 3}, base=tagging)
        statuses = read_contents(run.path).facts["tricks"]
        for name in names:
            if not statuses[name]["effective"]:
                reasons[name] = statuses[name]["evidence"]["reason"]
    for name in ("alternating_flips", "reflect_padding", "progressive_resizing", "validation_size"):
        assert reasons.pop(name).startswith(("It needs images", "Your Dataset's tensors"))
    assert "not drawn again" in reasons.pop("hard_examples")
    assert "equally many" in reasons.pop("balanced_sampling")
    for name in ("stochastic_depth", "zero_init_residual"):
        assert "no residual branch" in reasons.pop(name)
    assert "nothing to blur" in reasons.pop("blur_pool")
    assert "A teacher gets one tensor" in reasons.pop("distillation")
    for_images = {"whitening", "dirac", "tta", "winograd"}
    assert reasons.keys() == for_images | {"mixup", "cutmix", "channels_last", "class_weights"}, (
        reasons
    )


@pytest.mark.slow
def test_model_files_take_each_input_by_itself_at_any_length(fit, tagging, tmp_path):
    import onnxruntime

    run = fit(base=tagging)
    for kind in ("pt2", "onnx", "safetensors"):
        export(run.path, kind, tmp_path / f"model.{kind}", ignore_progress)
    assert export(run.path, "tensorboard", tmp_path / "events", ignore_progress).notes == []
    ids = torch.randint(9, (3, 7))
    mask = ids > 2
    expected = open_run(run.path).model()(ids, mask)["logits"].detach()
    program = torch.export.load(tmp_path / "model.pt2").module()
    torch.testing.assert_close(program(mask, ids), expected)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (logits,) = session.run(None, {"ids": ids.numpy(), "mask": mask.numpy()})
    np.testing.assert_allclose(logits, expected, atol=1e-5)


def test_samples_that_a_collate_function_joins_are_never_divided(fit, tagging, written, tmp_path):
    settings = {"data.collate": f"{written}:join", "model.source": f"{written}:Bag"}
    settings["data.target_key"] = "2"
    switches = {"tricks.histograms": True, "tricks.per_sample_gradients": True}
    run = fit(settings | switches, base=tagging)
    assert read_contents(run.path).facts["tricks"]["histograms"]["effective"]
    assert "cannot be taken one at a time" in warnings_of(run)
    assert TrainedModel.load(run.path).model.head.out_features == 3
    with pytest.raises(InputError, match="do not all have a row for each sample"):
        export(run.path, "pt2", tmp_path / "model.pt2", ignore_progress)


@pytest.mark.slow
def test_a_hugging_face_model_learns(fit, tagging, written, tmp_path):
    file = tmp_path / "hugging.py"
    file.write_text(HUGGING_FACE)
    trust([file])
    model = {"source": f"{file}:bert", "inputs": ["ids", "mask"]}
    run = fit({"model": model, "train.epochs": 12, "train.lr": 0.01}, base=tagging)
    assert run.curve("val/accuracy")[1][-1] == 1
    assert "classifier.weight" in run.weights()

"""A language model's loss, samples and attention, its prompts, and that it sees no later token."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional
from typer.testing import CliRunner

import workbench_core as tb
from tests.support.runs import SGD, assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script
from tests.support.tasks import tiny
from workbench_core import InputError, cli, open_run
from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.spot_checks import spot_steps
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.tasks.sampling import draw_token
from workbench_core.backend.training.builders import make_models, make_task, make_train_state
from workbench_core.client.progress import ProgressDisplay
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.records import Fact, row
from workbench_core.spec.protocol.inference import DirectInputs, PredictionPreviewRequest
from workbench_core.store.run import read_contents

CPU = torch.device("cpu")
WATCHED = {
    "train.steps": 6,
    "data.validation": 0.12,
    "task_options.spot_checks": 3,
    "task_options.prompt": "the",
    "task_options.length": 12,
    "model.nodes.blocks.mlp.dropout": 0.2,
}
EMBED = {"id": "embed", "op": "token_embedding", "width": 8}
HEAD = {"id": "head", "op": "linear", "out_features": "outputs"}
OWN_MODELS = """
import torch
from torch import nn

class Recurrent(nn.Module):
    both_ways = False

    def __init__(self, vocab_size, block_size):
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, 8)
        self.places = nn.Embedding(block_size, 8)
        self.gru = nn.GRU(8, 8, batch_first=True, bidirectional=self.both_ways)
        self.head = nn.Linear(16 if self.both_ways else 8, vocab_size + 3)

    def states(self, ids):
        return self.gru(self.tokens(ids) + self.places.weight[: ids.shape[1]])[0]

    def forward(self, ids):
        return self.head(self.states(ids))

class BothWays(Recurrent):
    both_ways = True

class HiddenLeak(Recurrent):
    def __init__(self, vocab_size, block_size):
        super().__init__(vocab_size, block_size)
        self.gate = nn.Parameter(torch.zeros(8))

    def forward(self, ids):
        return self.head(self.states(ids) + self.gate * self.tokens(ids.roll(-1, 1)))

class Normalised(Recurrent):
    def __init__(self, vocab_size, block_size):
        super().__init__(vocab_size, block_size)
        self.norm = nn.BatchNorm1d(8)

    def forward(self, ids):
        return self.head(self.norm(self.states(ids).mT).mT)
"""


@pytest.fixture(scope="module")
def base(task_data):
    return tiny("language_model", task_data)


@pytest.fixture(scope="module")
def run(base, tmp_path_factory):
    path = tmp_path_factory.mktemp("language") / "run.h5"
    Session(path).start(base.with_values(WATCHED))
    return open_run(path)


@pytest.fixture(scope="module")
def trained(run):
    return TrainedModel.load(run.path)


@pytest.fixture
def own_model(base, tmp_path):
    file = tmp_path / "models.py"
    file.write_text(OWN_MODELS, "utf-8")
    user_code.trust([file])
    return lambda name: base.with_values({"model": {"source": f"{file}:{name}"}, "train.steps": 1})


def whole_split(experiment, split):
    dataset = dataset_of(experiment)
    loader = make_loader("fast", Preprocessing.as_trained(dataset), CPU, torch.contiguous_format)
    (batch,) = loader.load([np.sort(dataset.splits[split])])
    loader.close()
    return batch.data["inputs"], batch.data["targets"]


def table(run, name):
    return read_contents(run.path).tables[name]


def continued(run, *prompts, **choices):
    direct = DirectInputs(sentences=prompts, **choices)
    reply = handle(PredictionPreviewRequest(run.path, [], "cpu", direct))
    assert [each.lines[0] for each in reply.shown] == list(prompts)
    return [each.lines[1] for each in reply.shown], reply.warnings


def test_the_scores_are_means_over_the_real_tokens(run, trained):
    inputs, targets = whole_split(run.experiment, "val")
    is_real = targets != IGNORED
    assert not is_real.all()
    logits = trained.model(inputs)[is_real]
    loss = functional.cross_entropy(logits, targets[is_real]).item()
    accuracy = (logits.argmax(dim=1) == targets[is_real]).float().mean().item()
    assert run.metrics["val/loss"] == pytest.approx(loss, rel=1e-5)
    assert run.metrics["val/perplexity"] == pytest.approx(math.exp(loss), rel=1e-5)
    assert run.metrics["val/token_accuracy"] == pytest.approx(accuracy)
    assert table(run, "sample_scores/all")["value"].mean() == pytest.approx(loss, rel=1e-5)


def test_speed_is_also_given_in_tokens(run, capsys):
    timing = table(run, "timing")
    lengths = timing["tokens_per_second"] / timing["samples_per_second"]
    context = run.experiment.data.context
    assert (lengths > 0.8 * context).all() and (lengths < context + 1e-6).all()
    ProgressDisplay().watch(
        [
            row("timing", 1, samples_per_second=100.0, tokens_per_second=6400.0),
            Fact("progress", {"step": 1, "activity": "training"}),
        ]
    )
    assert "6,400 tokens/s" in capsys.readouterr().err


def test_spot_checks_record_scores_samples_and_attention(run, trained):
    assert run.curve("spot/loss")[0].tolist() == [1, 2, 4]
    samples = table(run, "images/samples")
    assert samples["step"].tolist() == [1, 2, 4, 6]
    assert set(samples["prompt"]) == {b"the"}
    assert [samples["text"][-1].decode()] == continued(run, "the")[0]

    attention = table(run, "images/attention")
    last = attention["step"] == 6
    heads = list(zip(attention["layer"][last], attention["head"][last], strict=True))
    assert heads == [(0, 0), (0, 1)]
    tokens = json.loads(attention["tokens"][-1])
    first_window = whole_split(run.experiment, "val")[0][0].tolist()
    assert "".join(tokens) == trained.task.tokenizer.decode(first_window)
    weights = attention["weights"][last][:, : len(tokens), : len(tokens)].astype(int)
    assert not np.triu(weights, 1).any()
    np.testing.assert_allclose(weights.sum(axis=2), 255, atol=len(tokens) / 2)


def test_watching_changes_nothing_and_a_resumed_run_writes_the_same(run, fit):
    unwatched = fit({"task_options.spot_checks": 0, "task_options.prompt": ""}, run.experiment)
    assert_same_weights(unwatched, run)
    stopped = fit({}, run.experiment, stop_at=2)
    Session(stopped.path).resume()
    resumed = open_run(stopped.path)
    assert_same_run(resumed, run)
    for name, column in (("images/samples", "text"), ("images/attention", "weights")):
        np.testing.assert_array_equal(table(resumed, name)[column], table(run, name)[column])


def test_a_run_without_validation_text_still_shows_samples(run, fit):
    alone = fit({"data.validation": 0.0, "train.steps": 2}, run.experiment)
    assert table(alone, "images/samples")["step"].tolist() == [1, 2]
    assert "".join(json.loads(table(alone, "images/attention")["tokens"][0])).startswith("the")


def test_a_longer_run_takes_more_spot_checks(base):
    task = make_task(
        base.with_values({"task_options.length": 100}), Preprocessing.as_trained(dataset_of(base))
    )
    assert [task.spot_checks(steps, CPU) for steps in (150, 500, 10**6)] == [0, 4, 8]
    assert task.spot_checks(2000, torch.device("cuda")) == 4
    assert sorted(spot_steps(4, 500)) == [1, 125, 250, 375]


def test_accumulation_over_unequal_lengths_equals_one_batch(base, fit, tmp_path):
    """Each step has all the windows, of which the last is short."""
    text = tmp_path / "text.txt"
    text.write_text(("one two three four " * 2)[:36], "utf-8")
    data = {"data.source": str(text), "data.validation": 0.0, "data.context": 16}
    experiment = base.with_values(SGD | data | {"train.steps": 3, "train.batch_size": 16})
    lengths = (whole_split(experiment, "train")[1] != IGNORED).sum(dim=1)
    assert len(lengths) <= 16 and lengths.min() < lengths.max() - 3
    whole = fit({}, experiment)
    in_parts = fit({"train.batch_size": 1, "tricks.accumulation.steps": 16}, experiment)
    assert_same_weights(whole, in_parts, within=1e-6)
    losses, _ = run_script(export_script(in_parts, tmp_path)[0])
    np.testing.assert_allclose(losses, whole.curve("train/loss")[1], rtol=1e-5)


def test_micro_batches_of_different_widths_give_the_gradient_of_one_padded_batch(base):
    task = make_task(base, Preprocessing.as_trained(dataset_of(base)))
    state = make_train_state(task, make_models(task), CPU)
    model = state.models["main"]
    state.optimizers["loss"] = torch.optim.SGD(model.parameters(), lr=0)
    inputs, targets = (each[:3].clone() for each in whole_split(base, "train"))
    batches = []
    for number, length in enumerate((8, 1, 5)):
        targets[number, length:] = IGNORED
        data = {"inputs": inputs[[number], :length], "targets": targets[[number], :length]}
        batches.append(MicroBatch(data=data, size=1, samples=np.array([number])))
    train_step(state, batches, samples=3)
    loss = functional.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
    expected = torch.autograd.grad(loss, list(model.parameters()))
    torch.testing.assert_close([each.grad for each in model.parameters()], list(expected))


def test_the_gradient_does_not_grow_with_the_context_before_it_is_rescaled(trained):
    """In fp16 it is multiplied by up to 65,536, and a sum over tokens would overflow."""
    task = trained.task
    logits = torch.zeros(1, task.context, task.outputs("main"), requires_grad=True)
    batch = {"inputs": None, "targets": torch.zeros(1, task.context, dtype=torch.long)}
    task.loss({"main": lambda _: logits}, batch).sum.backward()
    assert logits.grad.sum(dim=1).abs().max() <= 1


@pytest.mark.parametrize(
    ("positions", "norm", "gated", "tied"),
    list(
        itertools.product(
            ("rotary", "learned"), ("rms_norm", "layer_norm"), (True, False), (True, False)
        )
    ),
)
def test_no_position_sees_a_later_token(base, positions, norm, gated, tied):
    """The gradient of each position's loss is exactly zero at the embeddings of later tokens."""
    variant = {
        "positions.kind": positions,
        "blocks.repeat": 2,
        "blocks.attention_norm.op": norm,
        "blocks.mlp_norm.op": norm,
        "blocks.mlp.gated": gated,
        "head.tied": tied,
    }
    experiment = base.with_values({f"model.nodes.{key}": value for key, value in variant.items()})
    task = make_task(experiment, Preprocessing.as_trained(dataset_of(experiment)))
    model = make_models(task)["main"].model
    assert task.check_models({"main": model}) == []
    inputs, targets = (each[:1] for each in whole_split(experiment, "train"))
    embedded = []
    model.embed.register_forward_hook(lambda layer, ids, output: embedded.append(output))
    for place in range(task.context):
        only_there = targets.where(torch.arange(task.context) == place, IGNORED)
        loss = task.loss({"main": model}, {"inputs": inputs, "targets": only_there})
        (gradient,) = torch.autograd.grad(loss.sum, embedded[-1])
        assert gradient[0].any(dim=1).tolist() == [each <= place for each in range(task.context)]


def test_attention_without_a_mask_is_refused_unless_it_is_allowed(base, fit):
    nodes = [EMBED, {"id": "attention", "op": "attention", "heads": 2}, HEAD]
    unmasked = base.with_values({"model": {"nodes": nodes}, "train.steps": 1})
    with pytest.raises(InputError, match=r"sees later tokens.*causal mask"):
        fit({}, unmasked)
    allowed = fit({"task_options.allow_later_tokens": True}, unmasked)
    assert any("sees later tokens" in warning for warning in allowed.warnings)


@pytest.mark.parametrize("name", ["BothWays", "HiddenLeak"])
def test_a_users_model_that_sees_later_tokens_is_refused(own_model, fit, name):
    with pytest.raises(InputError, match="sees later tokens"):
        fit({}, own_model(name))


def test_batch_norm_draws_a_warning(own_model, fit):
    assert any("BatchNorm does that" in each for each in fit({}, own_model("Normalised")).warnings)


def test_a_users_model_gets_the_vocabulary_and_the_context(own_model, fit, trained):
    run = fit({"task_options.length": 30, "task_options.top_k": 0}, own_model("Recurrent"))
    assert len(run.weights()["tokens.weight"]) == trained.task.tokenizer.size
    assert len(run.weights()["places.weight"]) == run.experiment.data.context
    assert not any("later tokens" in warning for warning in run.warnings)
    assert len(table(run, "images/samples")["text"][0].decode()) == 30
    assert "images/attention" not in read_contents(run.path).tables


def test_a_model_with_too_few_outputs_is_refused(base, fit):
    with pytest.raises(InputError, match="a score for each token"):
        fit({"model": {"nodes": [EMBED]}}, base)


def test_at_temperature_zero_it_writes_the_likeliest_tokens(run, trained):
    tokenizer, context = trained.task.tokenizer, trained.task.context
    ids = tokenizer.encode("the ")
    for _ in range(20):
        ids.append(int(trained.model(torch.tensor([ids[-context:]]))[0, -1].argmax()))
    expected = [tokenizer.decode(ids[4:])]
    assert continued(run, "the ", length=20, temperature=0)[0] == expected
    assert continued(run, "the ", length=20, top_k=1, seed=5)[0] == expected


def test_each_prompt_takes_the_next_seed(run):
    first, second = continued(run, "the", "the", seed=3)[0]
    assert first != second
    assert continued(run, "the", seed=4)[0] == [second]


def test_a_prompt_may_be_empty_too_long_or_unknown(run):
    (text,), warnings = continued(run, "")
    assert len(text) == 12 and not warnings
    assert continued(run, "\n")[0] == [text]
    long_prompt = "the " * 10
    texts, warnings = continued(run, long_prompt)
    assert warnings == ["The prompt has 40 tokens, and the model sees only the last 8 of them."]
    assert continued(run, long_prompt[-8:]) == (texts, [])
    (text,), (warning,) = continued(run, "the 猫")
    assert len(text) == 12 and "lacks '猫'" in warning


@pytest.mark.parametrize(
    "choice", [{"length": 0}, {"temperature": -1}, {"temperature": math.nan}, {"top_k": -1}]
)
def test_impossible_settings_are_refused(run, choice):
    with pytest.raises(InputError, match=f"{next(iter(choice))} must be"):
        continued(run, "the", **choice)


def test_other_tasks_refuse_those_settings(fit):
    with pytest.raises(InputError, match="Only a language model takes length"):
        continued(fit({"model.source": "mlp", "train.steps": 1}), "the", length=3)


@pytest.mark.slow
def test_the_command_and_the_python_api_write_the_same(run):
    (expected,), _ = continued(run, "the", length=9, temperature=1.5, top_k=4, seed=2)
    options = ["--length", "9", "--temperature", "1.5", "--top-k", "4", "--seed", "2"]
    result = CliRunner().invoke(cli.commands, ["predict", str(run.path), "--text", "the", *options])
    assert result.stdout == f"the{expected}\n"
    written = tb.predict(run, text="the", length=np.int64(9), temperature=1.5, top_k=4, seed=2)
    assert written.text.tolist() == [expected]
    with pytest.raises(InputError, match="length must be a whole number"):
        tb.predict(run, text="the", length="long")


def test_tokens_are_drawn_with_the_tempered_probabilities_of_the_likeliest():
    generator = torch.Generator().manual_seed(0)
    logits = torch.tensor([0.1, 0.6, 0.3]).log()
    counts = Counter(draw_token(logits, 0.5, 2, generator) for _ in range(2000))
    assert set(counts) == {1, 2}
    assert counts[1] / 2000 == pytest.approx(0.6**2 / (0.6**2 + 0.3**2), abs=0.03)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=9),
    st.floats(0, 100),
    st.integers(1, 12),
)
def test_a_drawn_token_is_among_the_likeliest(logits, temperature, top_k):
    token = draw_token(torch.tensor(logits), temperature, top_k, torch.Generator())
    assert sum(each > logits[token] for each in logits) < top_k


@pytest.mark.slow
def test_fp16_follows_the_losses_of_fp32(base, fit, stand_in_gpu):
    on_gpu = base.with_values({"train.device": "cuda"})
    halved = fit({"tricks.amp.dtype": "fp16"}, on_gpu)
    assert halved.tricks["amp"]["effective"]
    plain = fit({}, on_gpu)
    np.testing.assert_allclose(halved.curve("train/loss"), plain.curve("train/loss"), rtol=0.01)

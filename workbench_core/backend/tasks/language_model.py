"""Language modelling: predicting each next token of a text."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.text.tokenizers import Tokenizer, restore_tokenizer
from workbench_core.backend.models.attention import attention_weights
from workbench_core.backend.models.layer_context import format_shape
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.causality import sees_later_tokens
from workbench_core.backend.tasks.inspection import Comparison
from workbench_core.backend.tasks.metrics import FromTotals, Metric
from workbench_core.backend.tasks.sampling import TextReader, draw_tokens
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.spec.experiment.faults import AppendLayers, Fix, SetArguments
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.nodes import Node, NodeTable
from workbench_core.store.hdf5_values import text_column

ATTENTION_SIDE = 32
"""The most tokens whose attention is recorded."""
_VOCABULARY_PARAMETERS = ("vocabulary_size", "vocab_size", "n_vocab", "num_tokens", "ntoken")
_CONTEXT_PARAMETERS = ("context", "context_length", "block_size", "n_ctx", "max_seq_len", "seq_len")
_MOST_SPOT_CHECKS = 8
_FEWEST_STEPS_BETWEEN_SPOT_CHECKS = 50
_HIGHEST_LOSS = 100.0
"""A diverged model's perplexity is taken at this loss, so that it stays a finite number."""
_MOST_NAMED_TOKENS = 12
_TOKENS_BEFORE_A_MISTAKE = 16


class ScoredBatch(NamedTuple):
    """What is kept of one validation batch."""

    totals: np.ndarray
    """A row for each sample, with its summed loss and its number of tokens."""
    first_ids: list[int]
    """The start of its first sample, on which attention may be shown."""


class Written(NamedTuple):
    """What a model added to a prompt."""

    text: str
    ids: list[int]
    """Those of the prompt, and then those of `text`."""
    is_complete: bool
    """Whether it reached its length or an end token before the outputs stopped being finite."""


def perplexity(totals: np.ndarray) -> Metric:
    """From a row for each sample, with its summed loss and its number of tokens."""

    def formula(sums: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(sums[:, 0] / np.maximum(sums[:, 1], 1), _HIGHEST_LOSS))

    return FromTotals(totals, formula)


class LanguageModel(Task):
    """Trains a model to give, at each position, the logits of the token that comes next."""

    columns = ("prompt", "text")
    own_hooks = ()
    activation = "softmax"
    takes_any_length = True
    demonstrates = True
    token_tally = "token_accuracy"

    @property
    def options(self) -> task_options.LanguageModel:
        options = self.experiment.task_options
        assert isinstance(options, task_options.LanguageModel)
        return options

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return restore_tokenizer(self.schema.details)

    @property
    def context(self) -> int:
        """The most tokens that the model sees at once."""
        return int(self.schema.details["context"])

    # Building the model.

    def outputs(self, model: str) -> int:
        return int(self.schema.details["vocabulary_size"])

    def sizes(self) -> dict[str, int]:
        vocabulary = dict.fromkeys(_VOCABULARY_PARAMETERS, self.outputs("main"))
        return vocabulary | dict.fromkeys(_CONTEXT_PARAMETERS, self.context)

    def example(self, model: str) -> tuple[Any, ...]:
        generator = torch.Generator().manual_seed(0)
        return (torch.randint(self.outputs(model), (2, self.context), generator=generator),)

    def example_targets(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(dim=-1)

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:
        """A model may have spare outputs, as one does that rounds its vocabulary up for speed."""
        wanted = (self.context, self.outputs(model))
        if len(shape) == 2 and shape[0] == wanted[0] and shape[1] >= wanted[1]:
            return
        raise InputError(
            f"The model puts out {format_shape(shape)}, and the task needs {format_shape(wanted)}: "
            "at each position, a score for each token. End it with a linear layer whose "
            'out_features is the size of the vocabulary, which a graph calls "outputs".',
            "model",
        )

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        if shape[:-1] != (self.context,) or last.op == "output":
            return None
        if last.op == "linear":
            return SetArguments("Set out_features to outputs", {"out_features": "outputs"})
        head: NodeTable = {"op": "linear", "id": "head", "out_features": "outputs"}
        return AppendLayers("Add a linear head", [head])

    def check_models(self, models: Mapping[str, nn.Module]) -> list[str]:
        """Refuses a model that sees later tokens, since its loss would mean nothing."""
        model = models["main"]
        if self._sees_later_tokens(model, training=False):
            fault = (
                "The model sees later tokens, so it can copy the answer, and its loss says "
                "nothing about how well it predicts."
            )
            if self.options.allow_later_tokens:
                return [fault]
            raise InputError(
                f"{fault} Give its attention a causal mask, and pad its convolutions only on the "
                "left. To watch it cheat, switch task_options.allow_later_tokens on.",
                "model",
            )
        if self._sees_later_tokens(model, training=True):
            return [
                "In training, though not in validation, the model's outputs depend on later "
                "tokens, so its training loss may be too low. BatchNorm does that, and LayerNorm "
                "does not."
            ]
        return []

    def _sees_later_tokens(self, model: nn.Module, training: bool) -> bool:
        try:
            return sees_later_tokens(model, self.outputs("main"), self.context, training)
        except Exception as error:  # The user's own code may raise anything.
            raise InputError(
                f"The model fails on a short text: {first_line(error).rstrip('.')}. It must take "
                f"ids below {self.outputs('main'):,}, in rows of any length up to data.context.",
                "model",
            ) from None

    # Training and validating.

    def warnings(self) -> list[str]:
        return super().warnings() + self.prompt_warnings(self.options.prompt)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits = models["main"](batch["inputs"]).flatten(0, 1)
        targets = batch["targets"].flatten()
        total = self.objective.cross_entropy(logits, targets)
        tokens = (targets != IGNORED).sum()
        accuracy = Tally((logits.detach().argmax(dim=1) == targets).sum(), tokens)
        # Dividing both by the context keeps the gradients in fp16's range once they are scaled.
        return Loss(total / self.context, tokens / self.context, {"token_accuracy": accuracy})

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        logits, targets = models["main"](batch["inputs"]), batch["targets"]
        tokens = (targets != IGNORED).sum(dim=1)
        loss = Tally(_token_losses(logits, targets).sum(dim=1), tokens)
        accuracy = Tally((logits.argmax(dim=2) == targets).sum(dim=1), tokens)
        totals = torch.stack([loss.sum, tokens.float()], dim=1).cpu().double().numpy()
        shown = min(int(totals[0, 1]), ATTENTION_SIDE)
        scored = ScoredBatch(totals, batch["inputs"][0, :shown].tolist())
        return ValidationOutput({"loss": loss, "token_accuracy": accuracy}, scored)

    def compute_metrics(self, raw: list[ScoredBatch]) -> dict[str, Metric]:
        return {"perplexity": perplexity(np.concatenate([batch.totals for batch in raw]))}

    def spot_checks(self, total_steps: int, device: torch.device) -> int:
        """`auto` leaves enough steps between them that their samples take little of the time."""
        if self.options.spot_checks != "auto":
            return self.options.spot_checks
        steps_between = max(self.options.length, _FEWEST_STEPS_BETWEEN_SPOT_CHECKS)
        if device.type != "cpu":  # A GPU takes nearly as long for one text as for a batch.
            steps_between *= 4
        else:
            steps_between *= max(8 // self.experiment.train.batch_size, 1)
        return min(max(total_steps // steps_between - 1, 0), _MOST_SPOT_CHECKS)

    def demonstrate(
        self, models: Mapping[str, nn.Module], raw: list[ScoredBatch], device: torch.device
    ) -> Tables:
        """A sample, always drawn with the same random numbers, and attention on a fixed text."""
        model, options = models["main"], self.options
        written = self.write(model, options, self.experiment.seed, device)
        sample = {"prompt": text_column([options.prompt]), "text": text_column([written.text])}
        ids = raw[0].first_ids if raw else written.ids[: min(ATTENTION_SIDE, self.context)]
        return {"samples": sample, **self._attention(model, ids, device)}

    def _attention(self, model: nn.Module, ids: list[int], device: torch.device) -> Tables:
        layers = attention_weights(model, torch.tensor([ids], device=device))
        maps = {
            (layer, head): weights
            for layer, by_sample in enumerate(layers)
            for head, weights in enumerate(by_sample[0].float().cpu().numpy())
            if weights.shape == (len(ids), len(ids))
        }
        if not maps:
            return {}
        padded = np.zeros((len(maps), ATTENTION_SIDE, ATTENTION_SIDE), np.uint8)
        padded[:, : len(ids), : len(ids)] = (np.nan_to_num(list(maps.values())) * 255).round()
        tokens = json.dumps([self.tokenizer.token_text(each) for each in ids])
        table = {
            "layer": np.array([layer for layer, _ in maps], np.int64),
            "head": np.array([head for _, head in maps], np.int64),
            "tokens": text_column([tokens] * len(maps)),
            "weights": padded,
        }
        return {"attention": table}

    # Evaluating.

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        """The token that the model least expected, and the one that it expected there."""
        logits = models["main"](batch["inputs"])
        place = int(_token_losses(logits, batch["targets"])[0].argmax())
        before = batch["inputs"][0, : place + 1][-_TOKENS_BEFORE_A_MISTAKE:].tolist()
        true = self.tokenizer.token_text(int(batch["targets"][0, place]))
        likeliest = self.tokenizer.token_text(int(logits[0, place, : self.tokenizer.size].argmax()))
        return Comparison(
            truth=f"{true!r} after {self.tokenizer.decode(before)!r}", prediction=repr(likeliest)
        )

    def explain_scores(self) -> list[str]:
        return [
            "The loss is the cross-entropy of a token, in nats. Perplexity is e to that power: "
            "the model is as unsure as if it chose among that many tokens. Both compare only "
            "between runs with the same tokenizer."
        ]

    # Writing text.

    def prompt_warnings(self, prompt: str) -> list[str]:
        """What the model cannot see of a prompt."""
        warnings = []
        if missing := self.tokenizer.missing(prompt):
            warnings.append(
                f"The vocabulary lacks {list_names(map(repr, missing), _MOST_NAMED_TOKENS)} of "
                "the prompt. The model sees an unknown token in the place of each."
            )
        if (count := len(self._ids_of_prompt(prompt))) > self.context:
            warnings.append(
                f"The prompt has {count:,} tokens, and the model sees only the last "
                f"{self.context:,} of them."
            )
        return warnings

    def write(
        self,
        model: Callable[[Tensor], Tensor],
        sampling: task_options.Sampling,
        seed: int,
        device: torch.device,
        report: Callable[[int], None] = lambda tokens: None,
    ) -> Written:
        """Continues the prompt up to an end token. `report` gets the number of new tokens."""
        tokenizer = self.tokenizer
        reader = TextReader(model, self.context, device)

        def next_logits(ids: list[int]) -> Tensor:
            return reader.next_logits(ids)[: tokenizer.size]

        prompt = self._ids_of_prompt(sampling.prompt)
        drawn = draw_tokens(next_logits, prompt, sampling.temperature, sampling.top_k, seed)
        added = []
        has_ended = False
        for token in islice(drawn, sampling.length):
            if token == tokenizer.end_id:
                has_ended = True
                break
            added.append(token)
            report(len(added))
        # How a token is spelled, such as with a space before it, may depend on what it follows.
        start, whole = tokenizer.decode(prompt), tokenizer.decode(prompt + added)
        text = whole[len(start) :] if whole.startswith(start) else tokenizer.decode(added)
        return Written(text, prompt + added, has_ended or len(added) == sampling.length)

    def _ids_of_prompt(self, prompt: str) -> list[int]:
        """They begin with the tokenizer's start token, if it has one, as a document's do."""
        start, ids = list(self.tokenizer.prefix_ids), self.tokenizer.encode(prompt)
        if ids[: len(start)] != start:
            ids = start + ids
        return ids or self._start_of_a_text()

    def _start_of_a_text(self) -> list[int]:
        """What stands for an empty prompt: a line break or a space, whichever the model knows."""
        for text in ("\n", " "):
            if (ids := self.tokenizer.encode(text)) and not self.tokenizer.missing(text):
                return ids
        return [self.tokenizer.end_id or 0]

    def caption_titles(self) -> list[str]:
        return ["Prompt", "Continuation"]

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        """Prompts go to `write`, so only samples that were held in memory end up here."""
        raise InputError("A language model continues prompts. Pass them as text=.")

    def script_parts(self) -> ScriptParts:
        flattened = "{outputs}.flatten(0, 1), {targets}.flatten()"
        summed = f'F.cross_entropy({flattened}{{arguments}}, reduction="sum")'
        score = summed.format(outputs="logits", targets="targets", arguments="")
        return ScriptParts(
            about="a language model",
            loss=f"F.cross_entropy({flattened}{{arguments}})",
            summed_loss=summed,
            weight=f"({{batch}}[1] != {IGNORED}).sum()",
            scores={"loss": Snippet(score, (IMPORT_F,))},
            score_weight=f"(targets != {IGNORED}).sum().item()",
        )


def _token_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Samples x positions, with 0 for padding."""
    losses = functional.cross_entropy(
        logits.flatten(0, 1).float(), targets.flatten(), ignore_index=IGNORED, reduction="none"
    )
    return losses.view(targets.shape)

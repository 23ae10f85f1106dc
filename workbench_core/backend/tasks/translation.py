"""Translation: trained with the true previous token, and scored by what it writes alone."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.sentences import Sentences, trimmed
from workbench_core.backend.data.tokens import END, PADDING, UNKNOWN, Vocabulary, is_unspaced
from workbench_core.backend.tasks.base import (
    Answer,
    Loss,
    Models,
    ScriptParts,
    Tables,
    Tally,
    Task,
    ValidationOutput,
)
from workbench_core.spec.catalog.capabilities import Capability

SHOWN, MAP_SIDE = 8, 32
"""Sentences in the monitor, and the most tokens on each side of their attention maps."""


def bleu(written: list[str], references: list[str]) -> float:
    """By character where the references have no spaces to split words at."""
    from sacrebleu.metrics import BLEU

    letters = [is_unspaced(each) for text in references[:1000] for each in text if each.isalpha()]
    tokenize = "char" if 2 * sum(letters) > len(letters) else "13a"
    return BLEU(tokenize=tokenize, force=True).corpus_score(written, [references]).score


class Translation(Task):
    columns = ("source", "translation")
    own_hooks = ()
    untraceable = "it writes token by token until a sentence ends, and a traced program cannot stop"

    @cached_property
    def source(self) -> Vocabulary:
        return Vocabulary(self.schema.details["source_tokens"])

    @cached_property
    def target(self) -> Vocabulary:
        return Vocabulary(self.schema.details["target_tokens"])

    def outputs(self, model: str) -> int:
        return len(self.target.tokens)

    def sizes(self) -> dict[str, int]:
        longest = self.schema.details["longest"] + 5
        return {
            "sources": len(self.source.tokens),
            "targets": self.outputs("main"),
            "longest": longest,
        }

    def example(self, model: str) -> tuple[Any, ...]:
        ids = torch.tensor([[UNKNOWN, UNKNOWN, END], [UNKNOWN, END, PADDING]])
        return ids, ids.clone()

    def unsuited(self, trick: str) -> str | None:
        if trick == "compile" and self.experiment.models["main"].source == "seq2seq":
            return (
                "torch.compile traces neither GRUs nor packed sentences, and they are most "
                "of seq2seq."
            )
        return super().unsuited(trick)

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        if "compilable_model" in needs and self.experiment.models["main"].source == "seq2seq":
            return (
                "torch.compile traces neither GRUs nor packed sentences, and they are most "
                "of seq2seq."
            )
        return super().unmet_need(needs)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits, targets = self._scores(models, batch)
        total = self.objective.cross_entropy(logits, targets, PADDING)
        right = self._right(logits.detach(), targets)
        # By the longest sentence, so that the sum stays in fp16's range once it is scaled.
        longest = self.schema.details["longest"]
        return Loss(total / longest, right.weight / longest, {"token_accuracy": right})

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        sentences = self.dataset.targets
        assert isinstance(sentences, Sentences)
        logits, targets = self._scores(models, batch)
        total = functional.cross_entropy(logits, targets, ignore_index=PADDING, reduction="sum")
        right = self._right(logits, targets)
        written, attention = models["main"](batch["inputs"])
        maps = attention[:SHOWN, :MAP_SIDE, :MAP_SIDE].float().cpu().numpy()
        references = [sentences.texts[index] for index in batch["samples"].tolist()]
        finding = written.tolist(), references, batch["inputs"][:SHOWN].tolist(), maps
        return ValidationOutput(
            {"loss": Tally(total, right.weight), "token_accuracy": right}, finding
        )

    def compute_metrics(self, findings: list[Any]) -> dict[str, float]:
        written = [self.target.text(ids) for each in findings for ids in each[0]]
        return {"bleu": bleu(written, [text for each in findings for text in each[1]])}

    def visualize(self, findings: list[Any]) -> Tables:
        written, references, sources, maps = findings[0]
        attention = np.zeros((len(maps), MAP_SIDE, MAP_SIDE), np.uint8)
        attention[:, : maps.shape[1], : maps.shape[2]] = (np.nan_to_num(maps) * 255).round()
        texts = {
            "source": ["\t".join(self.source.decode(ids)) for ids in sources],
            "output": ["\t".join(self.target.decode(ids)) for ids in written[: len(maps)]],
            "reference": references[: len(maps)],
        }
        columns = {name: np.array([text.encode() for text in each]) for name, each in texts.items()}
        return {"sentences": columns | {"attention": attention}}

    def predict(self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        sources = trimmed(inputs)
        pairs = zip(sources.tolist(), models["main"](sources)[0].tolist(), strict=True)
        texts = [(self.source.text(given), self.target.text(made)) for given, made in pairs]
        return [Answer([pair], list(pair)) for pair in texts]

    def script_parts(self) -> ScriptParts:
        mean = (
            f"F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index={PADDING}{{}})"
        )
        return ScriptParts(
            "a translator",
            mean,
            mean.replace("{}", '{}, reduction="sum"'),
            forward="{}(inputs, targets)",
            weight=f"(data.translations[samples] != {PADDING}).sum()",
            scores={"loss": f"{mean.format('')} * len(inputs)"},
        )

    def _scores(self, models: Models, batch: Batch) -> tuple[Tensor, Tensor]:
        """With a row for each token."""
        logits = models["main"](batch["inputs"], batch["targets"])
        return logits.flatten(0, 1), batch["targets"].flatten()

    def _right(self, logits: Tensor, targets: Tensor) -> Tally:
        counted = targets != PADDING
        return Tally(((logits.argmax(dim=1) == targets) & counted).sum(), counted.sum())

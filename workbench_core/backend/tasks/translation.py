"""Translation of one sentence into another."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.sentences import Sentences, trimmed
from workbench_core.backend.data.tokens import (
    END,
    PADDING,
    UNKNOWN,
    Vocabulary,
    is_unspaced,
    tokenise,
)
from workbench_core.backend.tasks.base import (
    Loss,
    Models,
    Tables,
    Tally,
    Task,
    TaskPrediction,
    ValidationOutput,
)
from workbench_core.backend.tasks.inspection import Comparison, Results, SampleRanking
from workbench_core.backend.tasks.metrics import FromTotals, Metric
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.snippets import IMPORT_F, Snippet
from workbench_core.store.hdf5_values import text_column

PREVIEW_COUNT = 8
ATTENTION_SIDE = 32
"""The most tokens that the monitor shows on each side of an attention map."""
EXTRA_TOKENS = 5
"""How much longer than any training sentence a translation may be."""


class DecodedBatch(NamedTuple):
    """The translations of one validation batch."""

    outputs: list[list[int]]
    references: list[str]
    sources: list[list[int]]
    """Like `attention`, it holds only the sentences that the monitor may show."""
    attention: np.ndarray


def bleu_tokeniser(references: list[str]) -> str:
    """sacrebleu's name for it. It goes by character if the references' script has no spaces."""
    letters = [character for character in "".join(references[:1000]) if character.isalpha()]
    mostly_unspaced = 2 * sum(map(is_unspaced, letters)) > len(letters)
    return "char" if mostly_unspaced else "13a"


def bleu(translations: list[str], references: list[str]) -> Metric:
    """The corpus BLEU."""
    from sacrebleu.metrics import BLEU

    scorer = BLEU(tokenize=bleu_tokeniser(references), force=True)
    terms = []
    for translation, reference in zip(translations, references, strict=True):
        found = scorer.corpus_score([translation], [[reference]])
        terms.append([found.sys_len, found.ref_len, *found.counts, *found.totals])

    def corpus_score(length: int, reference_length: int, *ngrams: int) -> float:
        matched = list(ngrams[: scorer.max_ngram_order])
        written = list(ngrams[scorer.max_ngram_order :])
        smoothing = scorer.smooth_method
        return BLEU.compute_bleu(matched, written, length, reference_length, smoothing).score

    def formula(totals: np.ndarray) -> np.ndarray:
        return np.array([corpus_score(*row) for row in totals.tolist()])

    return FromTotals(np.array(terms), formula)


class Translation(Task):
    """Trains with teacher forcing, and scores what the model decodes from the source alone."""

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
        return {
            "sources": len(self.source.tokens),
            "targets": self.outputs("main"),
            "longest": self.schema.details["longest"] + EXTRA_TOKENS,
        }

    def example(self, model: str) -> tuple[Any, ...]:
        ids = torch.tensor([[UNKNOWN, UNKNOWN, END], [UNKNOWN, END, PADDING]])
        return ids, ids.clone()

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        if "compilable_model" in needs and self.experiment.models["main"].source == "seq2seq":
            return (
                "torch.compile traces neither GRUs nor packed sentences, and they are most "
                "of seq2seq."
            )
        return super().unmet_need(needs)

    def loss(self, models: Models, batch: Batch) -> Loss:
        logits, targets = _per_token(models, batch)
        total = self.objective.cross_entropy(logits, targets, PADDING)
        accuracy = Tally(_is_right(logits.detach(), targets).sum(), (targets != PADDING).sum())
        # Dividing both by the longest sentence keeps the sum in fp16's range once it is scaled.
        longest = self.schema.details["longest"]
        return Loss(total / longest, accuracy.weight / longest, {"token_accuracy": accuracy})

    def validation_step(self, models: Models, batch: Batch) -> ValidationOutput:
        sentences = self.dataset.targets
        assert isinstance(sentences, Sentences)
        logits, targets = _per_token(models, batch)
        losses = functional.cross_entropy(logits, targets, ignore_index=PADDING, reduction="none")
        is_right = _is_right(logits, targets)
        shape = batch["targets"].shape
        tokens = (batch["targets"] != PADDING).sum(dim=1)
        means = {
            "loss": Tally(losses.view(shape).sum(dim=1), tokens),
            "token_accuracy": Tally(is_right.view(shape).sum(dim=1), tokens),
        }
        outputs, attention = models["main"](batch["inputs"])
        shown_attention = attention[:PREVIEW_COUNT, :ATTENTION_SIDE, :ATTENTION_SIDE]
        decoded = DecodedBatch(
            outputs=outputs.tolist(),
            references=[sentences.texts[index] for index in batch["samples"].tolist()],
            sources=batch["inputs"][:PREVIEW_COUNT].tolist(),
            attention=shown_attention.float().cpu().numpy(),
        )
        return ValidationOutput(means, decoded)

    def compute_metrics(self, raw: list[DecodedBatch]) -> dict[str, Metric]:
        return {"bleu": bleu(*self._translations_and_references(raw))}

    def _translations_and_references(self, raw: list[DecodedBatch]) -> tuple[list[str], list[str]]:
        translations = [self.target.text(ids) for batch in raw for ids in batch.outputs]
        return translations, [text for batch in raw for text in batch.references]

    def rank_samples(self, results: Results) -> SampleRanking:
        """By chrF, because BLEU is 0 for too many single sentences to rank them."""
        from sacrebleu.metrics import CHRF

        scorer = CHRF()
        pairs = zip(*self._translations_and_references(results.raw), strict=True)
        scores = [scorer.sentence_score(output, [reference]).score for output, reference in pairs]
        return SampleRanking("chrF", np.array(scores), higher_is_better=True)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        outputs, _ = models["main"](batch["inputs"])
        return Comparison(
            truth=self.dataset.targets.view(index).caption,
            prediction=self.target.text(outputs[0].tolist()),
        )

    def explain_scores(self) -> list[str]:
        return [
            "BLEU counts the runs of words that translations share with their references, and "
            "chrF the runs of characters. Both go from 0 to 100."
        ]

    def visualize(self, raw: list[DecodedBatch]) -> Tables:
        batch = raw[0]
        count, rows, columns = batch.attention.shape
        attention = np.zeros((count, ATTENTION_SIDE, ATTENTION_SIDE), np.uint8)
        attention[:, :rows, :columns] = (np.nan_to_num(batch.attention) * 255).round()
        # Tabs separate the tokens, so that the monitor can label an attention map's axes.
        sources = ["\t".join(self.source.decode(ids)) for ids in batch.sources]
        outputs = ["\t".join(self.target.decode(ids)) for ids in batch.outputs[:count]]
        table = {
            "source": text_column(sources),
            "output": text_column(outputs),
            "reference": text_column(batch.references[:count]),
            "attention": attention,
        }
        return {"sentences": table}

    def predict(
        self, models: Models, inputs: Tensor, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        sources = trimmed(inputs)
        outputs, _ = models["main"](sources)
        predictions = []
        for source_ids, output_ids in zip(sources.tolist(), outputs.tolist(), strict=True):
            source = self.source.text(source_ids)
            translation = self.target.text(output_ids)
            predictions.append(TaskPrediction([(source, translation)], [source, translation]))
        return predictions

    def with_text(self, prediction: TaskPrediction, text: str) -> TaskPrediction:
        ((_, translation),) = prediction.rows
        unknown = ", ".join(token.strip() for token in self.source.missing(tokenise(text)))
        return TaskPrediction([(text, translation)], [text, str(translation), unknown])

    def caption_titles(self) -> list[str]:
        return ["Source", "Translation", "Not in the vocabulary"]

    def script_parts(self) -> ScriptParts:
        flattened = f"{{outputs}}.flatten(0, 1), {{targets}}.flatten(), ignore_index={PADDING}"
        score = f"F.cross_entropy({flattened}) * len(inputs)"
        score = score.format(outputs="logits", targets="targets")
        return ScriptParts(
            about="a translator",
            forward="{model}(inputs, targets)",
            loss=f"F.cross_entropy({flattened}{{arguments}})",
            summed_loss=f'F.cross_entropy({flattened}{{arguments}}, reduction="sum")',
            weight=f"(data.translations[samples] != {PADDING}).sum()",
            scores={"loss": Snippet(score, (IMPORT_F,))},
        )


def _per_token(models: Models, batch: Batch) -> tuple[Tensor, Tensor]:
    """The logits under teacher forcing and the targets, each with a row for each token."""
    logits = models["main"](batch["inputs"], batch["targets"])
    return logits.flatten(0, 1), batch["targets"].flatten()


def _is_right(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.argmax(dim=1) == targets) & (targets != PADDING)

"""Writes the short script's `validate`, which computes the run's main metric.

Each task has a template of its own name in `templates/short/validate/`.
"""

from dataclasses import dataclass, field
from functools import singledispatch

from pydantic import JsonValue

from workbench_core.backend.data.targets.sentences import Sentences
from workbench_core.backend.data.tokens import END
from workbench_core.backend.export.rendering import has_template, name_of, render
from workbench_core.backend.export.short import metrics
from workbench_core.backend.export.short.refusal import NoShortScript
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.tasks.base import Task
from workbench_core.backend.tasks.detection import Detection
from workbench_core.backend.tasks.frechet import frechet_distance, random_kernels
from workbench_core.backend.tasks.gan import Gan
from workbench_core.backend.tasks.multilabel import Multilabel
from workbench_core.backend.tasks.translation import Translation, bleu_tokeniser
from workbench_core.spec.catalog.snippets import Snippet


@dataclass(frozen=True)
class Needs:
    """What one task's validation needs, besides the model and the data."""

    values: dict[str, object] = field(default_factory=dict)
    """The variables of its template."""
    extras: dict[str, JsonValue] = field(default_factory=dict)
    """What the script finds in `EXTRAS`."""
    note: str = ""


def main_metric(task: Task) -> str:
    return task.entry.main_metric.removeprefix("val/")


def validation_code(task: Task, tricks: TrickLines, head: str, to_device: str) -> Snippet:
    """Defines `validate(model, loader, device)`. It has the loss only if a trick goes by that."""
    template = f"short/validate/{task.entry.name}"
    if not has_template(template):
        raise NoShortScript(f"compute {main_metric(task)}")
    parts = task.script_parts()
    return render(
        template,
        task=task,
        parts=parts,
        tricks=tricks,
        head=head,
        to_device=to_device,
        metric=main_metric(task),
        loss=parts.scores["loss"] if "loss" in tricks.scores_read() else None,
        **needs_of(task).values,
    )


@singledispatch
def needs_of(task: Task) -> Needs:
    return Needs()


@needs_of.register
def _needs_of_multilabel(task: Multilabel) -> Needs:
    return Needs({"average_precision": name_of(metrics.average_precision)})


@needs_of.register
def _needs_of_detection(task: Detection) -> Needs:
    return Needs(
        {"coco_objects": name_of(metrics.coco_objects), "coco_map": name_of(metrics.coco_map)},
        note=(
            "Its mAP needs pycocotools. It is measured on the resized images and without crowds, "
            "and the run's on the original images."
        ),
    )


@needs_of.register
def _needs_of_translation(task: Translation) -> Needs:
    sentences = task.dataset.targets
    assert isinstance(sentences, Sentences)
    references = [sentences.texts[index] for index in task.dataset.validated]
    return Needs(
        {"end": END, "tokeniser": bleu_tokeniser(references)},
        {
            "target_tokens": list(task.target.tokens),
            "references": list(references),
        },
        "Its BLEU needs sacrebleu.",
    )


@needs_of.register
def _needs_of_gan(task: Gan) -> Needs:
    kernels = [kernel.tolist() for kernel in random_kernels(task.schema.shape[0])]
    return Needs(
        {"frechet_distance": name_of(frechet_distance)},
        {"kernels": kernels},
        "Its validation generates images from other noise than the run's.",
    )

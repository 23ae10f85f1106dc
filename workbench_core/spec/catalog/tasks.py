"""The kinds of problem that can be trained."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.capabilities import DESCRIPTIONS, Capability
from workbench_core.spec.catalog.registry import Entry, Registry

DEFAULT_TASK = "classification"

Family = Literal["scores", "maps", "boxes", "masks", "words"]
"""What a task's models put out, which decides the imported models that suit it."""
DRAWABLE = ("scores", "maps")
"""The families that take one tensor and return one, as a graph does."""


@dataclass(frozen=True, kw_only=True)
class TaskEntry(Entry):
    main_metric: str
    higher_is_better: bool
    takes: str
    """The user's data, in words."""
    models: Mapping[str, tuple[str, ...]]
    """Each model's name, with sources that suit it. The first source is the default."""
    data: str = "fashion-mini"
    """The default source."""
    reader: str = ""
    """The module of `data/sources/` that reads its data; none for labelled samples."""
    family: Family = "scores"
    unsuited: Mapping[str, str] = field(default_factory=dict)
    """Tricks that make no sense here, each with the reason."""
    provides: tuple[Capability, ...] = ()
    """What it offers to tricks. A trick that needs anything else is left out of its runs."""
    lacks_because: Mapping[Capability, str] = field(default_factory=dict)
    """Why it does not provide a capability, where a user would not see that at once."""

    def unmet_need(self, needs: Iterable[Capability]) -> str | None:
        """Why a trick with those `needs` cannot be used with this task, if it cannot."""
        for need in needs:
            if need in self.provides:
                continue
            if need in self.lacks_because:
                return f"It needs {DESCRIPTIONS[need]}. {self.lacks_because[need]}"
            return f"It needs {DESCRIPTIONS[need]}, which the task '{self.name}' does not have."
        return None


def _task(name: str, title: str, metric: str, higher: bool, **more: Any) -> TaskEntry:
    home = f"workbench_core.backend.tasks.{name}:{name.capitalize()}"
    return TaskEntry(
        name, title, home, main_metric=f"val/{metric}", higher_is_better=higher, **more
    )


def _without(reason: str, *tricks: str) -> dict[str, str]:
    return dict.fromkeys(tricks, reason)


_CLASSIFIERS = ("small-cnn", "mlp", "wide-cnn", "depthwise-cnn", "resnet", "small-vit", "u-net")
_NO_MIXING = _without(
    "It blends the labels of two images, and here an image has no one label.", "mixup", "cutmix"
)
_NO_CLASSES = _without(
    "It works on class labels, and this task has none.",
    *("mixup", "cutmix", "class_weights", "label_smoothing"),
)
_DETECTORS = (
    _NO_MIXING
    | _without(
        "torchvision's detectors compute their own loss.", "class_weights", "label_smoothing"
    )
    | _without(
        "A detector's shapes depend on the objects in each image, which torch cannot trace.",
        *("compile", "per_sample_gradients"),
    )
)

_ONE_PLAIN_MODEL: tuple[Capability, ...] = ("single_loss", "per_sample_loss", "compilable_model")
"""What any task provides that trains one model from a tensor to a tensor."""
_OWN_LOSS = "torchvision's detectors compute their loss themselves."
_VARYING_SHAPES = "The shapes inside a detector depend on the objects in each image."
_DETECTORS_LACK: dict[Capability, str] = {
    "sample_labels": "Here an image has a label for each of its objects.",
    "class_loss": _OWN_LOSS,
    "cross_entropy": _OWN_LOSS,
    "per_sample_loss": _VARYING_SHAPES,
    "compilable_model": _VARYING_SHAPES,
}
_TWO_LOSSES = "A GAN has two losses, which pull against each other."

TASKS = Registry(
    "task",
    _task(
        "classification",
        "Classification",
        "accuracy",
        True,
        takes="A folder of class folders, a CSV file, IDX, NPZ or HDF5.",
        models={"main": _CLASSIFIERS},
        provides=(*_ONE_PLAIN_MODEL, "sample_labels", "class_loss", "cross_entropy"),
    ),
    _task(
        "regression",
        "Regression",
        "mae",
        False,
        options=task_options.Distance,
        takes="A CSV file of numbers, or of image files, with a column to predict.",
        models={"main": ("mlp", "small-cnn", "wide-cnn", "resnet")},
        data="friedman",
        reader="values",
        unsuited=_NO_CLASSES,
        provides=_ONE_PLAIN_MODEL,
    ),
    _task(
        "autoencoder",
        "Autoencoder",
        "rmse",
        False,
        options=task_options.Distance,
        takes="Any folder of images.",
        models={"main": ("autoencoder-transposed", "autoencoder-upsample", "autoencoder-shuffle")},
        reader="pictures",
        family="maps",
        unsuited=_NO_CLASSES,
        provides=_ONE_PLAIN_MODEL,
    ),
    _task(
        "gan",
        "GAN",
        "feature_distance",
        False,
        options=task_options.Gan,
        takes="Any folder of images.",
        models={"generator": ("dcgan-generator",), "discriminator": ("dcgan-discriminator",)},
        reader="pictures",
        provides=("compilable_model",),
        lacks_because={"single_loss": _TWO_LOSSES, "per_sample_loss": _TWO_LOSSES},
        unsuited=_NO_CLASSES
        | _without(
            "A GAN's two losses pull against each other, so neither tells of progress.",
            *("lr_finder", "per_sample_gradients"),
        ),
    ),
    _task(
        "segmentation",
        "Semantic segmentation",
        "miou",
        True,
        takes="A folder with images/ and masks/, the masks as PNG.",
        models={
            "main": (
                "u-net-masks",
                "torchvision:lraspp_mobilenet_v3_large",
                "torchvision:deeplabv3_resnet50",
            )
        },
        data="fashion-scenes",
        reader="masks",
        family="maps",
        unsuited=_NO_MIXING,
        provides=(*_ONE_PLAIN_MODEL, "class_loss", "cross_entropy"),
        lacks_because={"sample_labels": "Here an image has a label for each of its pixels."},
    ),
    _task(
        "detection",
        "Detection",
        "map",
        True,
        takes="A COCO JSON file, or the folder that holds them.",
        models={
            "main": (
                "torchvision:ssdlite320_mobilenet_v3_large",
                "torchvision:fasterrcnn_resnet50_fpn",
            )
        },
        data="fashion-scenes",
        reader="coco",
        family="boxes",
        unsuited=_DETECTORS,
        provides=("single_loss",),
        lacks_because=_DETECTORS_LACK,
    ),
    _task(
        "instances",
        "Instance segmentation",
        "mask_map",
        True,
        takes="A COCO JSON file with segmentations, or the folder that holds them.",
        models={"main": ("small-mask-rcnn", "torchvision:maskrcnn_resnet50_fpn")},
        data="fashion-scenes",
        reader="coco_masks",
        family="masks",
        unsuited=_DETECTORS,
        provides=("single_loss",),
        lacks_because=_DETECTORS_LACK,
    ),
    _task(
        "translation",
        "Translation",
        "bleu",
        True,
        takes="A TSV file with a sentence and its translation on each line.",
        models={"main": ("seq2seq",)},
        data="toy-spanish",
        reader="sentences",
        family="words",
        provides=("single_loss", "cross_entropy", "compilable_model"),
        lacks_because={
            "sample_labels": "Here the target is a whole sentence.",
            "class_loss": "Translation has a vocabulary instead of classes.",
            "per_sample_loss": "vmap cannot run sentences of unequal length.",
        },
        unsuited=_without("It blends images, and sentences cannot be blended.", "mixup", "cutmix")
        | _without("It weighs classes, and this task has a vocabulary instead.", "class_weights")
        | _without("vmap cannot run sentences of unequal length.", "per_sample_gradients"),
    ),
)

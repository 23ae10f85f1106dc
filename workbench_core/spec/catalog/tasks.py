"""The tasks: the kinds of problem that can be trained. docs/tasks.md says how to add one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from workbench_core.spec.catalog import task_options
from workbench_core.spec.catalog.capabilities import DESCRIPTIONS, Capability
from workbench_core.spec.catalog.registry import Entry, Registry

DEFAULT_TASK = "classification"

Family = Literal["scores", "maps", "boxes", "masks", "words", "tokens", "texts"]
"""What a task's models put out. It decides which imported models suit the task."""
PredictsFrom = Literal["files", "text", "noise", "prompt"]
"""What a user can give a trained model: only files, or also typed text, a number of draws, or
a prompt to continue."""
DRAWABLE = ("scores", "maps", "tokens", "texts")
"""The families whose models take one tensor and return one, and so can be drawn as graphs."""


@dataclass(frozen=True, kw_only=True)
class TaskEntry(Entry):
    """What is known of a task without importing torch. Its implementation subclasses `Task`."""

    main_metric: str
    """The score that runs are compared by, such as `val/accuracy`."""
    higher_is_better: bool
    score_range: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and highest values that the main metric can take, which its intervals respect."""
    takes: str
    """A sentence that tells users what data to bring."""
    models: Mapping[str, tuple[str, ...]]
    """Each model's name, with sources that suit it. The first source is the default."""
    data: str = "fashion-mini"
    """The default of `data.source`."""
    reader: str = ""
    """The name of the reader for its data. The default reads samples that have one class each."""
    template: str = ""
    """The bundled experiment that a user who chooses this task starts from, if there is one."""
    family: Family = "scores"
    predicts_from: PredictsFrom = "files"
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


ONE_PLAIN_MODEL: tuple[Capability, ...] = (
    "single_loss",
    "per_sample_loss",
    "compilable_model",
    "any_image_size",
    "plain_model",
)
"""What every task provides that trains one model from a tensor to a tensor."""

_PACKAGE = "workbench_core.backend.tasks"
_CLASSIFIERS = ("small-cnn", "mlp", "wide-cnn", "depthwise-cnn", "resnet", "small-vit", "u-net")
_OWN_LOSS = "torchvision's detectors compute their loss themselves."
_VARYING_SHAPES = "The shapes inside a detector depend on the objects in each image."
_DETECTORS_LACK: dict[Capability, str] = {
    "sample_labels": "Here an image has a label for each of its objects.",
    "class_loss": _OWN_LOSS,
    "cross_entropy": _OWN_LOSS,
    "per_sample_loss": _VARYING_SHAPES,
    "compilable_model": _VARYING_SHAPES,
    "any_image_size": "A detector resizes every image to a size of its own.",
}
_TWO_LOSSES = "A GAN has two losses, which pull against each other."

TASKS = Registry(
    "task",
    TaskEntry(
        "classification",
        "Classification",
        f"{_PACKAGE}.classification:Classification",
        main_metric="val/accuracy",
        higher_is_better=True,
        score_range=(0, 1),
        template="starter",
        takes="A folder of labelled images, a table (CSV, xlsx or Parquet), or arrays.",
        models={"main": _CLASSIFIERS},
        provides=(
            *ONE_PLAIN_MODEL,
            "averaged_outputs",
            "whole_image_targets",
            "sample_labels",
            "class_loss",
            "cross_entropy",
        ),
    ),
    TaskEntry(
        "multilabel",
        "Multi-label classification",
        f"{_PACKAGE}.multilabel:Multilabel",
        main_metric="val/map",
        higher_is_better=True,
        score_range=(0, 1),
        template="multilabel",
        takes="A table with a column of tags or columns of 0 and 1, its folder, NPZ or HDF5.",
        models={"main": ("depthwise-cnn", "mlp", "small-cnn", "wide-cnn", "resnet")},
        data="fashion-tags",
        reader="tags",
        provides=(
            *ONE_PLAIN_MODEL,
            "averaged_outputs",
            "whole_image_targets",
            "sample_labels",
            "class_loss",
            "cross_entropy",
        ),
    ),
    TaskEntry(
        "regression",
        "Regression",
        f"{_PACKAGE}.regression:Regression",
        main_metric="val/mae",
        higher_is_better=False,
        score_range=(0, math.inf),
        template="regression",
        options=task_options.Distance,
        takes="A table of features, or of image files, with a column of numbers to predict.",
        models={"main": ("mlp", "small-cnn", "wide-cnn", "resnet")},
        data="friedman",
        reader="values",
        provides=(*ONE_PLAIN_MODEL, "averaged_outputs", "whole_image_targets"),
    ),
    TaskEntry(
        "autoencoder",
        "Autoencoder",
        f"{_PACKAGE}.autoencoder:Autoencoder",
        main_metric="val/rmse",
        higher_is_better=False,
        score_range=(0, math.inf),
        template="autoencoder",
        options=task_options.Distance,
        takes="Any folder of images.",
        models={"main": ("autoencoder-transposed", "autoencoder-upsample", "autoencoder-shuffle")},
        reader="pictures",
        family="maps",
        provides=ONE_PLAIN_MODEL,
    ),
    TaskEntry(
        "gan",
        "GAN",
        f"{_PACKAGE}.gan:Gan",
        main_metric="val/feature_distance",
        higher_is_better=False,
        score_range=(0, math.inf),
        template="gan",
        options=task_options.Gan,
        takes="Any folder of images.",
        models={"generator": ("dcgan-generator",), "discriminator": ("dcgan-discriminator",)},
        reader="pictures",
        predicts_from="noise",
        provides=("compilable_model",),
        lacks_because={"single_loss": _TWO_LOSSES, "per_sample_loss": _TWO_LOSSES},
    ),
    TaskEntry(
        "segmentation",
        "Semantic segmentation",
        f"{_PACKAGE}.segmentation:Segmentation",
        main_metric="val/miou",
        higher_is_better=True,
        score_range=(0, 1),
        template="segmentation",
        takes="A folder of images with their masks, as in images/ and masks/.",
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
        provides=(*ONE_PLAIN_MODEL, "averaged_outputs", "class_loss", "cross_entropy"),
        lacks_because={"sample_labels": "Here an image has a label for each of its pixels."},
    ),
    TaskEntry(
        "detection",
        "Detection",
        f"{_PACKAGE}.detection:Detection",
        main_metric="val/map",
        higher_is_better=True,
        score_range=(0, 1),
        template="detection",
        takes="A folder with COCO, Pascal VOC or YOLO boxes, a COCO file, or a data.yaml.",
        models={
            "main": (
                "torchvision:ssdlite320_mobilenet_v3_large",
                "torchvision:fasterrcnn_resnet50_fpn",
            )
        },
        data="fashion-scenes",
        reader="coco",
        family="boxes",
        provides=("single_loss",),
        lacks_because=_DETECTORS_LACK,
    ),
    TaskEntry(
        "instances",
        "Instance segmentation",
        f"{_PACKAGE}.instances:Instances",
        main_metric="val/mask_map",
        higher_is_better=True,
        score_range=(0, 1),
        template="instances",
        takes="A folder with COCO segmentations or YOLO polygons, a COCO file, or a data.yaml.",
        models={"main": ("small-mask-rcnn", "torchvision:maskrcnn_resnet50_fpn")},
        data="fashion-scenes",
        reader="coco_masks",
        family="masks",
        provides=("single_loss",),
        lacks_because=_DETECTORS_LACK,
    ),
    TaskEntry(
        "translation",
        "Translation",
        f"{_PACKAGE}.translation:Translation",
        main_metric="val/bleu",
        higher_is_better=True,
        score_range=(0, 100),
        template="translation",
        takes="A TSV file with a sentence and its translation on each line.",
        models={"main": ("seq2seq",)},
        data="toy-spanish",
        reader="sentences",
        family="words",
        predicts_from="text",
        provides=("single_loss", "cross_entropy", "compilable_model"),
        lacks_because={
            "sample_labels": "Here the target is a whole sentence.",
            "class_loss": "Translation has a vocabulary instead of classes.",
            "per_sample_loss": "vmap cannot run sentences of unequal length.",
        },
    ),
    TaskEntry(
        "language_model",
        "Language model",
        f"{_PACKAGE}.language_model:LanguageModel",
        main_metric="val/loss",
        higher_is_better=False,
        score_range=(0, math.inf),
        template="nano-gpt",
        options=task_options.LanguageModel,
        takes="A text file, or a folder of them.",
        models={"main": ("nano-gpt",)},
        data="toy-stories",
        reader="corpus",
        family="tokens",
        predicts_from="prompt",
        provides=(
            "single_loss",
            "cross_entropy",
            "per_sample_loss",
            "compilable_model",
            "plain_model",
        ),
        lacks_because={
            "sample_labels": "Here a text has a target for each of its tokens.",
            "class_loss": "A language model has a vocabulary instead of classes.",
        },
    ),
    TaskEntry(
        "text_classification",
        "Text classification",
        f"{_PACKAGE}.text_classification:TextClassification",
        main_metric="val/accuracy",
        higher_is_better=True,
        score_range=(0, 1),
        template="text-classification",
        takes="A table of texts and labels, or a folder of text files for each class.",
        models={"main": ("text-transformer", "bag-of-words")},
        data="toy-reviews",
        reader="labelled_texts",
        family="texts",
        predicts_from="text",
        provides=(
            "single_loss",
            "per_sample_loss",
            "compilable_model",
            "plain_model",
            "sample_labels",
            "class_loss",
            "cross_entropy",
        ),
    ),
)

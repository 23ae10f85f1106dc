"""What a task can offer to tricks.

A trick lists the capabilities that it `needs`, and a task those that it `provides`. So neither
names the other, and a new trick or task changes no entry but its own.
"""

from typing import Literal

Capability = Literal[
    "sample_labels",
    "class_loss",
    "cross_entropy",
    "single_loss",
    "per_sample_loss",
    "compilable_model",
    "plain_model",
    "averaged_outputs",
    "any_image_size",
    "whole_image_targets",
]

DESCRIPTIONS: dict[Capability, str] = {
    "sample_labels": "one class label for each sample",
    "class_loss": "a loss in which each class can be given a weight",
    "cross_entropy": "a cross-entropy loss that it can change",
    "single_loss": "a single loss that falls as training goes well",
    "per_sample_loss": "a loss that torch.vmap can compute for each sample alone",
    "compilable_model": "a model and a loss that torch.compile can trace",
    "plain_model": "a single model that turns one tensor into another",
    "averaged_outputs": "predictions that can be averaged over several views of an image",
    "any_image_size": "a model that works on images at the size that it is given",
    "whole_image_targets": "targets that stay the same when an image is resized",
}
"""Each one completes the sentence "It needs ..."."""

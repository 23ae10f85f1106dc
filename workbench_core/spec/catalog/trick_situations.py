"""The situations in which a trick is worth trying before the others."""

from enum import Enum


class Situation(Enum):
    """A fact about the task, data, model or machine. Its value is the reason that a user reads.

    They are listed from the most particular to the most general, and suggested in that order.
    """

    PRETRAINED = "The model starts from pretrained weights."
    UNEQUAL_CLASSES = "Some classes are much rarer than others."
    NVIDIA_GPU = "The run is on an NVIDIA GPU."
    LONG_GPU_RUN = "The run is long, and on an NVIDIA GPU."
    SEQUENCE_LAYERS = "The model has recurrent or attention layers."
    UNTRAINED_CONVOLUTIONS = "The convolutions start from random weights."
    CONVOLUTIONS = "The model has convolutions over images."
    FEW_SAMPLES = "There are few samples, so it may overfit."
    ANY_RUN = "It suits most runs."

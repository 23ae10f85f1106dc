"""What a trick can declare about itself, so that shared code never has to know its name."""

from dataclasses import dataclass
from enum import Enum, auto


class Trait(Enum):
    """A fact about a trick that matters to code outside it."""

    ONLY_OBSERVES = auto()
    """It records something and leaves training as it is, so studies switch it off."""
    COSTS_OUTSIDE_STEP = auto()
    """Its cost lies outside the usual training step, which is all that a timing trial measures."""
    TRAINS_BEFORE_RUN = auto()
    """It trains a copy of the model before the first step, so trials switch it off."""
    SLOW_TO_START = auto()
    """Its first step takes so long that only a long run gains from it."""
    STARTS_RANKS = auto()
    """It trains in several processes."""
    SPLITS_STEP = auto()
    """It splits each optimizer step into micro-batches."""
    LOWERS_PRECISION = auto()
    """It runs the forward pass in 16 bits, and may scale the gradients."""
    KEEPS_FEWER_ACTIVATIONS = auto()
    """It may keep fewer tensors for the backward pass than the plain model does."""
    CHANNELS_LAST = auto()
    """It has the loader deliver images in the channels-last memory format."""
    ALTERNATES_FLIPS = auto()
    """It has the augmentation mirror each image the other way in each next epoch."""
    REFLECTS_SHIFTS = auto()
    """It has the augmentation fill the gaps of shifts by reflection."""
    RESIZES_VALIDATION = auto()
    """Its `apply` only gives held-out images a size of their own, which scripts must know of."""
    FREES_GRADIENTS = auto()
    """It frees the gradient tensors after each step."""
    KEEPS_GRADIENTS = auto()
    """It carries each step's gradients over into the next step."""
    TRAINS_ON_ONE_BATCH = auto()
    """It learns one batch by heart on purpose, so poor validation scores are no fault."""
    CHANGES_CROSS_ENTROPY = auto()
    """It works through the cross-entropy loss, so it conflicts with a user's own loss."""
    SPARES_PRETRAINED = auto()
    """It leaves pretrained layers alone, and can tell them apart only once weights are loaded."""
    TRAINS_BY_PRETRAINED = auto()
    """Which layers it trains depends on which are pretrained, so even a trial loads the weights."""
    FREEZES_WEIGHTS = auto()
    """It keeps most of a pretrained model as it is, whatever the learning rate."""
    CHANGES_LAYERS = auto()
    """It changes what a trained model computes. Its `choices` record all of its options, and its
    class's `change_layers` repeats the change wherever a run's weights are loaded."""
    MAY_GIVE_UP = auto()
    """It may fail during a run, which then goes on without it. An exported script omits it."""
    PICKS_KEPT_WEIGHTS = auto()
    """It decides which step's weights the run keeps, and names that step in its evidence."""
    FOLLOWS_VALIDATION = auto()
    """It acts on what validation finds, so the samples that it saw give an optimistic score."""
    CHANGES_PREDICTIONS = auto()
    """It wraps the trained model wherever that predicts, by its class's `for_predicting`."""
    ONLY_DETERMINISTIC_KERNELS = auto()
    """It has torch refuse every kernel whose result may differ from one run to the next."""
    FOLLOWS_HARDWARE = auto()
    """It may be set to "auto", and is then on wherever its class's `suits` accepts the device."""
    RECORDS_HISTOGRAMS = auto()
    """It records each layer's activations and gradients."""


@dataclass(frozen=True)
class LayerMark:
    """How the model editor shows and edits the layers that one of a trick's options names."""

    option: str
    """The name of the option that lists the layers."""
    label: str
    """The caption of the control in the inspector."""
    badge: str
    """What a marked node shows. `{:g}` stands for its factor."""
    needs_weights: bool = False
    """Whether the mark means nothing on a layer without weights."""
    has_factor: bool = False
    """Whether the option gives each layer a number. Otherwise it is a plain list of layers."""

"""The views that a lesson's round may name, each of which makes one cause visible."""

from workbench_core.spec.catalog.boundary_view_options import BoundaryOptions
from workbench_core.spec.catalog.layer_view_options import AtMoment, GuessedText
from workbench_core.spec.catalog.registry import Entry, Registry
from workbench_core.spec.catalog.training_views import TRAINING_VIEWS

_PACKAGE = "workbench_core.lessons.views"

LESSON_VIEWS: Registry[Entry] = Registry(
    "view",
    Entry(
        "curves",
        "The training loss and the validation score of both arms",
        f"{_PACKAGE}.curves:Curves",
    ),
    Entry(
        "gradient_sizes",
        "The typical gradient of each layer's weights, on a logarithmic axis",
        f"{_PACKAGE}.by_layer:GradientSizes",
        AtMoment,
    ),
    Entry(
        "activation_sizes",
        "The typical output of each layer, on a logarithmic axis",
        f"{_PACKAGE}.by_layer:ActivationSizes",
        AtMoment,
    ),
    Entry(
        "activation_spreads",
        "The range of the values that each layer hands on to the next",
        f"{_PACKAGE}.by_layer:ActivationSpreads",
        AtMoment,
    ),
    Entry(
        "dead_units",
        "Each layer's units as squares, with the dead ones marked",
        f"{_PACKAGE}.dead_units:DeadUnits",
    ),
    Entry(
        "weight_changes",
        "How far each layer's weights moved, and in a timed round the parts of a step",
        f"{_PACKAGE}.weight_changes:WeightChanges",
    ),
    Entry(
        "first_features",
        "The first layer's filters and a map of the features, before any training",
        f"{_PACKAGE}.first_features:FirstFeaturesView",
    ),
    Entry(
        "upsampling",
        "An autoencoder's output, and which weights make each of its pixels",
        f"{_PACKAGE}.upsampling:UpsamplingView",
    ),
    Entry(
        "boundary",
        "Each arm's decision boundary among its samples, for a classifier of two features",
        f"{_PACKAGE}.boundary:BoundaryView",
        BoundaryOptions,
    ),
    Entry(
        "thinned_networks",
        "The decision boundary, and those of the smaller networks that dropout trains",
        f"{_PACKAGE}.thinned_networks:ThinnedNetworksView",
        BoundaryOptions,
    ),
    Entry(
        "neighbours",
        "Validation points beside their nearest training points, and the test score",
        f"{_PACKAGE}.neighbours:Neighbours",
    ),
    Entry(
        "repeated_images",
        "A few training images each time that the model saw them, and both splits' loss",
        f"{_PACKAGE}.repeated_images:RepeatedImages",
    ),
    Entry(
        "gradient_range",
        "The first step's gradients, against the range that their number type can hold",
        f"{_PACKAGE}.gradient_range:GradientRangeView",
    ),
    Entry(
        "step_memory",
        "The memory of all tensors through one training step",
        f"{_PACKAGE}.step_memory:StepMemory",
    ),
    Entry(
        "memory_parts",
        "What the memory holds, from weights to activations. It needs the memory_summary trick",
        f"{_PACKAGE}.memory_parts:MemoryParts",
    ),
    Entry(
        "learned_change",
        "What training added to the largest layer, beside the two matrices of its LoRA adapter",
        f"{_PACKAGE}.learned_change:LearnedChangeView",
    ),
    Entry(
        "step_operations",
        "The operations of one step on a timeline. It needs a run on the CPU",
        f"{_PACKAGE}.step_operations:StepOperationsView",
    ),
    Entry(
        "break_even",
        "The time to compile, against the time that each later step saves",
        f"{_PACKAGE}.break_even:BreakEven",
    ),
    Entry(
        "loader_timeline",
        "When each batch was read, waited for and trained on",
        f"{_PACKAGE}.loader_timeline:LoaderTimelineView",
    ),
    Entry(
        "connections",
        "Which channels the round's layer, a convolution, and the next one connect",
        f"{_PACKAGE}.connections:ConnectionsView",
    ),
    Entry(
        "runaway",
        "The sizes of the gradient and the weights by step. It needs the histograms trick",
        f"{_PACKAGE}.runaway:Runaway",
    ),
    Entry(
        "first_overflow",
        "The same as 'runaway', with the layer whose output overflowed first",
        f"{_PACKAGE}.runaway:FirstOverflow",
    ),
    Entry(
        "strides",
        "The tensors of the demonstration 'strides', and the memory that holds them",
        f"{_PACKAGE}.strides:Strides",
    ),
    Entry(
        "operation_times",
        "The times of the demonstration 'views': each operation beside its loop",
        f"{_PACKAGE}.operation_times:OperationTimes",
    ),
    Entry(
        "next_token",
        "A language model's attention over a text, and its guesses at the text's last token",
        f"{_PACKAGE}.next_token:NextTokenView",
        GuessedText,
    ),
    *TRAINING_VIEWS,
)

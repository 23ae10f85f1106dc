"""The views that a lesson's round may name, each of which makes one cause visible."""

from workbench_core.spec.catalog.boundary_view_options import BoundaryOptions
from workbench_core.spec.catalog.layer_view_options import AtMoment
from workbench_core.spec.catalog.registry import Entry, Registry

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
)

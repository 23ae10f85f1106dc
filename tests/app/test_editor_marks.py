"""The edits that freezing a node, or giving it a rate factor, makes to the experiment."""

from app.panels.editor.marks import Marks
from workbench_core import Experiment
from workbench_core.spec.experiment.boxes import Box, by_key


def layer(name, parameters=1, children=()):
    return Box(name, "", "", layer=name, parameters=parameters, children=list(children))


BOXES = by_key(
    [
        layer("body", 2, [layer("body.first"), layer("body.relu", 0), layer("body.second")]),
        layer("head"),
    ]
)


def marks_of(tricks, automatic=None):
    return Marks(Experiment.from_table({"tricks": tricks}).tricks, automatic or {})


def test_unfreezing_one_layer_of_a_frozen_block_keeps_its_other_weights_frozen():
    marks = marks_of({"freeze": {"layers": ["body"]}})
    assert marks.has("freeze", BOXES["body.first"])
    assert marks.switch("freeze", "body.first", False, BOXES) == {
        "tricks.freeze.layers": ["body.second"]
    }


def test_freezing_a_block_replaces_the_names_of_its_layers():
    marks = marks_of({"freeze": {"layers": ["body.first", "head"]}})
    assert marks.switch("freeze", "body", True, BOXES) == {"tricks.freeze.layers": ["head", "body"]}


def test_automatic_layers_are_marked_and_removing_the_last_switches_the_trick_off():
    marks = marks_of({"freeze": True}, automatic={"freeze": ["body"]})
    assert [marks.badge(BOXES[key]) for key in ("body", "body.relu", "head")] == ["frozen", "", ""]
    assert marks.switch("freeze", "body", False, BOXES) == {"tricks.freeze": False}


def test_a_layers_own_rate_factor_overrides_its_blocks():
    values = marks_of({"layer_rates": {"factors": {"body": 0.1}}}).set_factor(
        "layer_rates", "body.first", 2
    )
    factors = values["tricks.layer_rates.factors"]
    marks = marks_of({"layer_rates": {"factors": factors}})
    assert marks.badge(BOXES["body.first"]) == "lr ×2"
    assert marks.badge(BOXES["body.second"]) == "lr ×0.1"

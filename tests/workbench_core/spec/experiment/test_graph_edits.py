import pytest
import torch

from workbench_core import InputError, load_experiment
from workbench_core.backend.models.build import build_model
from workbench_core.spec.experiment.graph_edits import Draft
from workbench_core.spec.experiment.nodes import parse_nodes


def draft_of(name):
    return Draft(load_experiment(name).models["main"].nodes)


def wiring(draft):
    return [(node.id, *node.inputs) for node in parse_nodes(draft.tables, "nodes")]


def test_inserting_and_removing_undo_each_other():
    draft = draft_of("mlp")
    before, key = wiring(draft), draft.insert("relu1", 0, {"op": "batch_norm"})
    assert wiring(draft)[2:4] == [("batch_norm1", "hidden1"), ("relu1", "batch_norm1")]
    draft.remove([key])
    assert wiring(draft) == before


def test_pasting_after_a_node_splices_the_copies_in():
    draft = draft_of("mlp")
    assert draft.paste("", draft.copy(["hidden2", "relu2"]), "relu2") == ["hidden3", "relu3"]
    assert wiring(draft)[-3:] == [("hidden3", "relu2"), ("relu3", "hidden3"), ("head", "relu3")]


def test_grouping_and_ungrouping_keep_the_function():
    def output(draft):
        model = build_model(parse_nodes(draft.tables, "nodes"), (1, 8, 8), 3, 0).eval()
        for number, parameter in enumerate(model.parameters()):
            parameter.data = torch.randn(parameter.shape, generator=torch.manual_seed(number)) / 8
        return model(torch.ones(1, 1, 8, 8))

    draft = draft_of("resnet")
    expected, keys = output(draft), draft.ungroup("stage1")
    assert len(keys) == 21 and torch.equal(output(draft), expected)
    draft.group(keys[:7])
    assert torch.equal(output(draft), expected)
    with pytest.raises(InputError, match="one way in"):
        draft.group(keys[11:13])


def test_a_cycle_and_an_edge_into_a_block_are_refused():
    draft = draft_of("resnet")
    with pytest.raises(InputError, match="border of a block"):
        draft.connect("stem", "stage1.skip")
    draft.connect("pool", "stage1")
    with pytest.raises(InputError, match="cycle"):
        wiring(draft)

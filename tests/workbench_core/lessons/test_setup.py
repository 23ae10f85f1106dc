"""The network and the data that are shown beside a question, and the curve of a round's measure."""

import numpy as np
import pytest

from tests.support.lessons import lesson_with
from tests.support.tasks import tiny
from workbench_core.backend.service.handlers.data import summarise_data
from workbench_core.backend.service.handlers.samples import show_page
from workbench_core.backend.service.handlers.shapes import report_models
from workbench_core.lessons.measure_curves import measure_curve, plotted_measure
from workbench_core.lessons.outline import MOST_ROWS
from workbench_core.lessons.setup import differing_settings, fetch_setup
from workbench_core.lessons.words import ENGLISH
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.records import Rows
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.spec.protocol.models import ShapesRequest
from workbench_core.spec.protocol.samples import SamplePageRequest
from workbench_core.store.contents import RunContents

HANDLERS = {
    ShapesRequest: report_models,
    SamplePageRequest: show_page,
    DataSummaryRequest: summarise_data,
}


class InProcess:
    """Answers as a `ServicePair` does, with the real handlers, but starts no process."""

    def ask(self, requests):
        return self.ask_both(requests.values())

    def ask_both(self, requests):
        return [HANDLERS[type(each)](each, lambda *_: None) for each in requests]


def setup_of(experiment, **round):
    return fetch_setup(lesson_with(experiment, **round).rounds[0], InProcess())


def stack(*inner, repeat=3, width=8):
    return [
        {"id": "flatten", "op": "flatten"},
        {"id": "first", "op": "linear", "out_features": width},
        {"id": "middle", "op": "block", "repeat": repeat, "nodes": list(inner)},
        {"id": "head", "op": "linear"},
    ]


HIDDEN = {"id": "hidden", "op": "linear", "out_features": 8}
SKIP = {"id": "add", "op": "add", "inputs": ["input", "hidden"]}


def test_what_the_other_arm_lacks_is_marked(small):
    residual = {"set": {"model.nodes": stack(HIDDEN, SKIP, repeat=5)}}
    setup = setup_of(small.with_values({"model.nodes": stack(HIDDEN)}), b=residual)
    plain, skipping = setup.networks
    assert [layer.shape for layer in plain.layers] == [(1, 28, 28), (784,), (8,), (8,), (10,)]
    assert plain.parameters == 785 * 8 + 3 * 9 * 8 + 9 * 10
    assert not any(layer.differs for layer in plain.layers)
    assert [layer.reads for layer in skipping.layers if layer.differs] == [(2, 3)]
    repeats = [(each.first, each.last, each.times, each.differs) for each in skipping.repeats]
    assert repeats == [(3, 4, 5, True)]
    (data,) = setup.data
    assert {sample.caption for sample in data.samples} == set(data.classes)


def test_a_changed_argument_is_named_and_equal_networks_are_shown_once(small):
    base = small.with_values({"model.nodes": stack(HIDDEN)})
    _, wider = setup_of(base, b={"set": {"model.nodes.1.out_features": 9}}).networks
    assert [layer.difference for layer in wider.layers if layer.differs] == ["out_features=9"]
    assert len(setup_of(base).networks) == 1


def test_a_long_network_loses_its_middle(small):
    nodes = [{"id": f"relu{number}", "op": "relu"} for number in range(40)]
    nodes += [{"id": "flatten", "op": "flatten"}, {"id": "head", "op": "linear"}]
    (network,) = setup_of(small.with_values({"model.nodes": nodes})).networks
    assert len(network.layers) == MOST_ROWS and network.layers[-1].shape == (10,)
    assert sum(layer.left_out or 1 for layer in network.layers) == 43
    assert [layer.reads for layer in network.layers[1:]] == [(n,) for n in range(MOST_ROWS - 1)]


@pytest.mark.slow
@pytest.mark.parametrize("task", [task.name for task in TASKS if task.name != "classification"])
def test_every_task_has_a_network_and_samples(task, task_data):
    setup = setup_of(tiny(task, task_data))
    assert (setup.network_problem, setup.data_problem) == ("", "")
    assert 1 < len(setup.networks[0].layers) <= MOST_ROWS and setup.networks[0].parameters
    assert setup.data[0].samples


def test_two_features_are_shown_as_points_without_their_ids(small):
    values = {"data.source": "2d-moons", "model.nodes": [{"id": "head", "op": "linear"}]}
    (data,) = setup_of(small.with_values(values)).data
    assert data.is_points and len(data.samples) > 100
    assert [cell.name for cell in data.samples[0].cells] == ["x1", "x2"]


def test_missing_data_is_a_sentence(small, tmp_path):
    setup = setup_of(small.with_values({"data.source": tmp_path / "gone"}))
    assert setup.data == [] and "gone" in setup.data_problem


def test_the_settings_that_differ_are_listed(small):
    changes = {"set": {"train.batch_size": 8, "tricks.clipping": True}}
    assert differing_settings(lesson_with(small, b=changes).rounds[0], ENGLISH) == {
        "train.batch_size": ("32", "8"),
        "tricks.clipping": ("Off", "On"),
    }


def test_the_curve_is_of_the_rounds_own_measure(small):
    assert plotted_measure(lesson_with(small, measure="gap").rounds[0]) == "gap"
    assert plotted_measure(lesson_with(small, measure="memory").rounds[0]) == "val/accuracy"
    training = {"step": np.arange(1, 21), "value": np.full(20, 0.9)}
    validation = {"step": np.array([10, 20]), "value": np.array([0.5, 0.8])}
    run = RunContents(
        [Rows("metrics/train/accuracy", training), Rows("metrics/val/accuracy", validation)]
    )
    np.testing.assert_allclose(measure_curve("gap", run), [[10, 20], [40, 10]])
    assert measure_curve("speed", run) is None

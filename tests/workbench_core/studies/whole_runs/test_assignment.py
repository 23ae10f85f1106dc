"""Which machine trains each run of a study. This process answers for every host."""

import pytest

from workbench_core.backend.service.dispatch import handle
from workbench_core.errors import InputError
from workbench_core.spec.protocol.whole_runs import (
    DataIdentityRequest,
    PlacementRequest,
    SoftwareRequest,
)
from workbench_core.studies.hosts import on_host, split_device
from workbench_core.studies.whole_runs.assignment import Assignment
from workbench_core.studies.whole_runs.survey import Survey


def survey_of(host, changed=None, change=lambda reply: reply):
    """The replies to requests of the type `changed` go through `change`."""

    def ask(request):
        reply = handle(request)
        return change(reply) if type(request) is changed else reply

    return Survey(ask, host)


def hosts_allowed(assignment, options):
    return [option.wanted.origin.hardware.host for option in assignment.allowed(options)]


@pytest.mark.parametrize("host", ["local", "lab", "ada@gpu1.example.org"])
def test_a_device_is_named_with_its_host(host):
    (name,) = on_host(["cuda:1"], host)
    assert split_device(name) == ("cuda:1", host)


def test_both_arms_of_a_seed_stay_on_one_machine(tiny, tmp_path):
    assignment = Assignment({host: survey_of(host) for host in ("local", "lab")})
    runs = [tiny, tiny.with_values({"train.lr": 0.01}), tiny.with_values({"seed": 1})]
    old, new, other_seed = assignment.options(runs, False, tmp_path)
    assert old["lab"].devices == ["cpu@lab"]
    assert old["lab"].wanted.key != old["local"].wanted.key
    assignment.settle(old["lab"])
    assert hosts_allowed(assignment, new) == ["lab"]
    assert hosts_allowed(assignment, other_seed) == ["local", "lab"]
    (timed,) = assignment.options([tiny], True, tmp_path)
    assert hosts_allowed(assignment, timed) == ["local"]


def test_a_hosts_own_libraries_are_part_of_the_origin(tiny):
    before = survey_of("lab").origin(tiny)
    after = survey_of("lab", SoftwareRequest, lambda reply: "upgraded").origin(tiny)
    assert before.difference_from(after) == "Trickbench or one of its libraries has changed on lab."


@pytest.mark.parametrize(
    ("request_type", "values", "complaint"),
    [
        (PlacementRequest, {"devices": ["cuda:0"]}, "on cpu on local, and on cuda on lab"),
        (DataIdentityRequest, {"contents": "other"}, "data on lab is not the same as on local"),
    ],
)
def test_unlike_machines_share_no_study(tiny, tmp_path, request_type, values, complaint):
    lab = survey_of("lab", request_type, lambda reply: reply.model_copy(update=values))
    with pytest.raises(InputError, match=complaint):
        Assignment({"local": survey_of("local"), "lab": lab}).options([tiny], False, tmp_path)

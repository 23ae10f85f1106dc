"""Every type of request has a handler, and survives the trip through JSON with its reply."""

import importlib
import pkgutil
from dataclasses import MISSING, fields
from typing import get_type_hints

import pytest

from tests.support.datasets import write_fashion_sample, write_image
from tests.support.tasks import tiny, write_story
from workbench_core.backend.data.generated import tables
from workbench_core.backend.service.dispatch import handle, request_in
from workbench_core.backend.service.registry import HANDLERS
from workbench_core.spec import protocol
from workbench_core.spec.protocol.base import Request
from workbench_core.spec.protocol.data import LoaderBenchmarkRequest
from workbench_core.spec.protocol.explaining import ImportanceRequest
from workbench_core.spec.protocol.messages import (
    ServiceJob,
    ServiceReply,
    parse_child_message,
    parse_parent_message,
)
from workbench_core.spec.protocol.models import ModelNamesRequest
from workbench_core.spec.protocol.next_token import NextTokenRequest
from workbench_core.spec.protocol.origins import RunSample

SLOW_TO_ANSWER = (LoaderBenchmarkRequest, ModelNamesRequest)


def request_types():
    for module in pkgutil.iter_modules(protocol.__path__, f"{protocol.__name__}."):
        importlib.import_module(module.name)
    return Request.__subclasses__()


@pytest.fixture
def example(small, fit, tmp_path):
    """Makes a request of any type, with a value for each field chosen by the field's name."""
    data = write_fashion_sample(tmp_path / "idx", 40, 10)
    experiment = small.with_values({"data.source": data, "data.workers": 0, "train.steps": 2})
    values = {
        "experiment": lambda: experiment,
        "run": lambda: fit(base=experiment).path,
        "folder": lambda: tmp_path,
        "inputs": lambda: [write_image(tmp_path / "image.png")],
        "origin": lambda: RunSample(run=fit(base=experiment).path, index=1),
        "out": lambda: tmp_path / "out",
        "kind": lambda: "csv",
        "layer": lambda: "conv1",
        "memory": lambda: True,
        "name": lambda: "sgd_step",
        "page": lambda: 1,
        "page_size": lambda: 4,
        "replace": lambda: False,
        "seed": lambda: 3,
        "short": lambda: True,
        "split": lambda: "val",
    }

    def example(request_type):
        if request_type is ImportanceRequest:  # Only a run of a table has columns.
            tables.write_friedman(tmp_path / "friedman.csv", 60)
            return ImportanceRequest(fit(base=tiny("regression", tmp_path)).path, repeats=2)
        if request_type is NextTokenRequest:
            write_story(tmp_path / "story.txt", 12)
            return NextTokenRequest(fit(base=tiny("language_model", tmp_path)).path, "the cat")
        arguments = {}
        for field in fields(request_type):
            if field.name == "samples":
                arguments["samples"] = 8 if field.type is int else [0, 1]
            elif field.name in values or field.default is MISSING:
                arguments[field.name] = values[field.name]()
        return request_type(**arguments)

    return example


def test_each_request_has_a_handler_that_takes_it_and_returns_its_reply_type():
    assert set(HANDLERS) == set(request_types())
    for request_type, handler in HANDLERS.items():
        hints = get_type_hints(handler)
        assert hints["request"] is request_type
        assert hints["return"] == request_type.reply_type(), request_type


def test_no_two_requests_share_the_name_that_they_are_sent_by():
    names = [request_type.__name__ for request_type in request_types()]
    assert len(names) == len(set(names))


@pytest.mark.filterwarnings("error:Pydantic serializer warnings")
@pytest.mark.parametrize(
    "request_type",
    [
        pytest.param(each, marks=[pytest.mark.slow] if each in SLOW_TO_ANSWER else [])
        for each in request_types()
    ],
)
def test_a_request_and_its_real_reply_come_through_the_pipe_unchanged(example, request_type):
    request = example(request_type)
    line = ServiceJob(name=request_type.__name__, fields=request.dump()).to_line()
    received = request_in(parse_parent_message(line))
    assert received == request

    reply = handle(received)
    line = ServiceReply(answer=received.dump_reply(reply)).to_line()
    assert request.load_reply(parse_child_message(line).answer) == reply

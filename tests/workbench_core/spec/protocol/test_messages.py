"""The messages between a parent and its children, as lines of JSON."""

import json
import math
import os
from pathlib import Path
from typing import get_args

import pytest

from workbench_core.errors import Cancelled, InputError, RunFailed, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol import messages
from workbench_core.spec.protocol.data import DataFilesRequest
from workbench_core.spec.protocol.inference import EvaluateRequest, MetricEvaluation
from workbench_core.spec.protocol.messages import parse_child_message, parse_parent_message
from workbench_core.spec.protocol.training import TrialResult

TRIAL = {
    "seconds_per_sample": 0.5,
    "warm_up_seconds": 0,
    "samples_per_step": 32,
    "total_steps": 14,
    "samples": 200,
    "peak_bytes": None,
    "idle": {"tf32": "It needs a GPU."},
    "left_out": [],
}
CHILD_EXAMPLES = {
    messages.ProgressUpdate: {"progress": ["Reading the data", 1, 2]},
    messages.RankStarted: {"pid": 7},
    messages.RunStarted: {"started": True},
    messages.RunEnded: {"ended": "stopped"},
    messages.TrialEnded: {"ended": TRIAL},
    messages.ServiceReply: {"answer": None},
    messages.Failure: {"error": "No such file.", "exit_status": 2, "key": None},
}
PARENT_EXAMPLES = {
    messages.RunJob: {
        "trusted": [],
        "code_choices": {},
        "path": "a.h5",
        "experiment": None,
        "single_step": True,
        "data": ["moved"],
        "device": "cpu",
    },
    messages.TrialJob: {
        "trusted": ["ab"],
        "code_choices": {"a.h5": "stored"},
        "experiment": "",
        "samples": 8,
        "memory": False,
    },
    messages.ServiceJob: {
        "trusted": [],
        "code_choices": {},
        "name": "DevicesRequest",
        "fields": {},
    },
}


@pytest.mark.parametrize("kind", get_args(messages.ChildMessage))
def test_a_childs_message_is_recognised_by_its_keys_and_written_back_the_same(kind):
    line = json.dumps(CHILD_EXAMPLES[kind]).encode() + b"\n"
    message = parse_child_message(line)
    assert type(message) is kind
    assert message.to_line() == line


@pytest.mark.parametrize("kind", get_args(messages.ParentMessage))
def test_a_parents_message_is_recognised_by_its_keys_and_written_back_the_same(kind):
    line = json.dumps(PARENT_EXAMPLES[kind]).encode() + b"\n"
    message = parse_parent_message(line)
    assert type(message) is kind
    assert message.to_line() == line


def test_a_line_that_was_cut_short_is_no_message():
    line = messages.TrialEnded(ended=TrialResult(**TRIAL)).to_line()
    assert parse_child_message(line[:-10]) is None


@pytest.mark.parametrize("kind", [TrickbenchError, InputError, RunFailed, Cancelled])
def test_an_error_keeps_its_message_key_and_exit_status(kind):
    line = messages.Failure.from_error(kind("The rate is negative.", "train.lr")).to_line()
    error = parse_child_message(line).to_error()
    assert isinstance(error, kind)
    assert (str(error), error.key) == ("The rate is negative.", "train.lr")
    assert error.exit_status == kind.exit_status


def test_a_job_carries_what_is_trusted_when_it_is_made(monkeypatch):
    monkeypatch.setattr(user_code, "trusted", {"digest"})
    assert messages.RunJob(path=Path("a.h5"), experiment=None).trusted == ["digest"]


def through_the_pipe(request, reply):
    line = messages.ServiceReply(answer=request.dump_reply(reply)).to_line()
    return request.load_reply(parse_child_message(line).answer)


def test_a_score_that_is_not_a_number_stays_so():
    reply = MetricEvaluation(
        labels=[], split="val", samples=1, metrics={"loss": math.nan, "mae": math.inf}, intervals={}
    )
    metrics = through_the_pipe(EvaluateRequest(Path("a.h5"), "val"), reply).metrics
    assert math.isnan(metrics["loss"]) and metrics["mae"] == math.inf


@pytest.mark.skipif(os.name != "posix", reason="file names are always Unicode elsewhere")
def test_a_file_name_that_is_not_utf8_comes_through(small):
    path = Path(os.fsdecode(b"caf\xe9.h5"))
    job = messages.RunJob(path=path, experiment=None)
    assert parse_parent_message(job.to_line()).path == path
    assert through_the_pipe(DataFilesRequest(small), [path]) == [path]
    failure = messages.Failure.from_error(InputError(f"Cannot read {path}."))
    assert parse_child_message(failure.to_line()) == failure

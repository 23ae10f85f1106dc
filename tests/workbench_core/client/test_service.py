"""The service, asked from another process."""

from contextlib import closing

import psutil
import pytest

from tests.support.waiting import wait_for
from workbench_core import InputError
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.data import AuditRequest, DataSummaryRequest
from workbench_core.spec.protocol.models import ShapesRequest
from workbench_core.spec.protocol.training import TrialRequest
from workbench_core.spec.protocol.tricks import TricksRequest


@pytest.fixture
def service():
    with closing(Service()) as service:
        yield service


def test_an_error_keeps_its_kind_and_leaves_the_process_running(service, small):
    figures = service.ask(ShapesRequest(small))["main"].figures["conv1"]
    assert (figures.shape, figures.parameters) == ((16, 14, 14), 400)
    (process,) = psutil.Process().children()
    with pytest.raises(InputError, match="not on this machine"):
        service.ask(TricksRequest(small.with_values({"train.device": "abacus"})))
    assert psutil.Process().children() == [process]


def test_the_service_starts_again_after_a_crash(service, small):
    reply = service.ask(ShapesRequest(small))
    (process,) = psutil.Process().children()
    process.kill()
    wait_for(lambda: not service._child.alive)
    assert service.ask(ShapesRequest(small)) == reply


def test_a_cancelled_requests_reply_does_not_reach_the_next_caller(service, small):
    with pytest.raises(Cancelled):
        service.ask(AuditRequest(small), cancelled=lambda: True)
    assert service.ask(DataSummaryRequest(small)).samples["train"] == 200


def test_an_interrupted_requests_reply_does_not_reach_the_next_caller(service, small):
    def interrupt(activity, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        service.ask(AuditRequest(small), progress=interrupt)
    assert service.ask(DataSummaryRequest(small)).samples["train"] == 200


@pytest.mark.slow
def test_a_trial_on_two_ranks_counts_the_samples_of_both(service, small):
    experiment = small.with_values({"tricks.ddp.ranks": 2})
    trial = service.ask(TrialRequest(experiment, samples=64, memory=True))
    assert (trial.samples_per_step, trial.total_steps) == (64, 8)
    assert trial.seconds_per_sample > 0 and trial.peak_bytes > 0

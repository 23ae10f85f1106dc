"""A verdict measures each arm on the device. Its processes have no stand-in, so a CPU rehearses."""

import pytest

import workbench_core as tb
from tests.gpu.conftest import REHEARSAL
from workbench_core.studies import timing
from workbench_core.studies.verdicts import speed


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("cpu", marks=REHEARSAL)]
)
def test_a_verdict_finds_that_a_smaller_batch_takes_less_memory(device, small, monkeypatch):
    monkeypatch.setattr(speed, "PAIRS", 2)
    monkeypatch.setattr(timing, "PASS_SECONDS", 0)
    settings = {"train.device": device, "train.batch_size": 200, "train.epochs": 1}
    verdict = tb.verdict(small, {"train.batch_size": 20}, settings, seeds=2, progress=False)
    assert 0 < verdict.memory.new < verdict.memory.old
    assert min(verdict.speed.old + verdict.speed.new) > 0
    assert len(verdict.quality.old) == len(verdict.quality.new) == 2

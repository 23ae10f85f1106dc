"""A stand-in for CUDA devices, so that the code written for them runs on a CPU.

Its tensors are CPU tensors that say they are on `cuda:N`. It refuses what CUDA refuses, and counts
host waits and device operations by source line. It runs no CUDA kernel, and works only in this
process. Use the fixture `stand_in_gpu`, or `with stand_in() as gpu:`.

    fit({"train.device": "cuda"})
    assert not stand_in_gpu.step_cost().waits

    with stand_in_gpu.measure() as cost:
        augment(batch)
    assert cost.operations.total() <= 40, cost
"""

from tests.support.stand_in.gpu import StandInGpu, stand_in
from tests.support.stand_in.ledger import Cost
from tests.support.stand_in.streams import RaceError

__all__ = ["Cost", "RaceError", "StandInGpu", "stand_in"]

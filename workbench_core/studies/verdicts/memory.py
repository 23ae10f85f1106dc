"""The peak memory of a verdict's arms."""

from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.verdicts import Interval, Memory
from workbench_core.studies.statistics import NOT_MEASURED, judge


def compare_memory(old: TrialResult, new: TrialResult) -> Memory:
    """The count of tensor bytes repeats exactly, so its interval is a single point."""
    interval = NOT_MEASURED
    if old.peak_bytes and new.peak_bytes:
        ratio = new.peak_bytes / old.peak_bytes
        interval = Interval(estimate=ratio, low=ratio, high=ratio)
    finding = judge(interval, neutral=1, higher_is_better=False)
    if interval.estimate == 1:
        finding = finding.model_copy(update={"verdict": "same"})
    return Memory(**finding.model_dump(), old=old.peak_bytes, new=new.peak_bytes)

"""Quick verdicts on the tricks whose worth depends on the GPU."""

from gpu.findings import Recorder
from gpu.workloads import Workload

TRICKS = {"amp": 40, "channels_last": 35, "tf32": 35, "cudnn_benchmark": 35, "compile": 80}
"""Each with its share of the report's time."""
_WORKLOAD = Workload(
    title="Five convolutions",  # They keep a GPU busy, and yet compile in seconds.
    model="wide-cnn",
    side=64,
    classes=10,
    batch_size=256,
    steps_per_epoch=20,
    move="shift",
)


def take_verdict(trick: str, device: str, recorder: Recorder) -> None:
    import workbench_core as tb
    from workbench_core.studies import timing
    from workbench_core.studies.verdicts import speed

    # Five verdicts with the usual number of trials would take all of the report's time.
    speed.PAIRS = 5
    workload = _WORKLOAD
    if device == "cpu":
        speed.PAIRS, timing.PASS_SECONDS = 2, 0
        workload = workload.scaled_down()
    data = recorder.folder / "data.npz"
    workload.write_data(data)
    experiment = workload.experiment(data, device)
    verdict = tb.verdict(experiment, {f"tricks.{trick}": True}, quick=True, progress=False)
    if reasons := [note for note in verdict.notes if "has no effect here" in note]:
        recorder.record(trick, "unavailable", reasons[0])
    else:
        recorder.record(trick, "measured", verdict.summary)
        recorder.record("method", "found", verdict.method)

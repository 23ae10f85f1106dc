"""Races Trickbench against a hand-tuned loop. A new race is one more entry in `RACES`."""

import time
from statistics import median

from rounds import Rounds, alternate, ratios

from gpu.findings import Recorder
from gpu.workloads import Workload

GOAL = 0.95
RACES = {
    "resnet18": Workload(
        title="ResNet-18 at 32 px",
        model="torchvision:resnet18",
        side=32,
        classes=10,
        batch_size=256,
        steps_per_epoch=100,
        move="shift",
        share=45,
    ),
    "resnet50": Workload(
        title="ResNet-50 at 224 px",
        model="torchvision:resnet50",
        side=224,
        classes=100,
        batch_size=64,
        steps_per_epoch=40,
        move="resized_crop",
        share=65,
    ),
}
_MOST_ROUNDS = 4
_TIMED_SECONDS = 3


def run_race(workload: Workload, device: str, recorder: Recorder) -> None:
    """Runs as many rounds as there is time for, and records the result after each."""
    from gpu.race_arms import Arms

    if device == "cpu":
        workload = workload.scaled_down()
    arms = Arms(workload, device, recorder.folder)
    recorder.record("set-up", "found", arms.describe())
    epochs = 1 if device == "cpu" else arms.epochs_that_take(_TIMED_SECONDS)
    order = [
        ("hand-tuned", lambda: arms.hand_tuned(epochs)),
        ("Trickbench", lambda: arms.trickbench(epochs)),
    ]
    speeds: Rounds = {name: [] for name, _ in order}
    for _ in range(1 if device == "cpu" else _MOST_ROUNDS):
        began = time.monotonic()
        for name, values in alternate(dict(order), rounds=1).items():
            speeds[name] += values
        order.reverse()
        _record_speeds(speeds, device, recorder)
        recorder.record("loader", "found", arms.loader)
        now = time.monotonic()
        if now + 1.2 * (now - began) > recorder.deadline:
            break


def _record_speeds(speeds: Rounds, device: str, recorder: Recorder) -> None:
    by_round = ratios(speeds, "Trickbench", "hand-tuned")
    ratio = median(by_round)
    text = (
        f"Trickbench runs at {ratio:.3f} of the hand-tuned loop's speed, and the goal on a GPU is "
        f"{GOAL}. By round: {', '.join(f'{each:.3f}' for each in by_round)}."
    )
    if device == "cpu":
        recorder.record("speed", "measured", f"{text} Two steps are too few to compare speeds.")
    else:
        recorder.record("speed", "goal met" if ratio >= GOAL else "goal missed", text)
    for name, values in speeds.items():
        recorder.record(name, "found", f"{median(values):,.0f} samples a second")

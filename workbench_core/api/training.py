"""Training and resuming. Both use a worker, so the caller's random state is left alone."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from workbench_core.api.calls import (
    ExperimentLike,
    PathLike,
    Stopped,
    Values,
    as_experiment,
    errors_for_python,
)
from workbench_core.api.progress import progress_display
from workbench_core.api.run import Run, open_run, path_of
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.client.live import Collate, LiveData, LiveModel, live_experiment, live_run
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.store.follower import Follower
from workbench_core.store.run import new_run_path, read_contents
from workbench_core.store.run_code import running_code_of
from workbench_core.store.ticket import host_of, refuse_run_on_host

_POLL_SECONDS = 0.2


def train(
    experiment: ExperimentLike = "starter",
    settings: Values | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    out: PathLike | None = None,
    on: str | None = None,
    trust: bool = False,
    progress: bool = True,
) -> Run:
    """Trains an experiment, a TOML file or a template, and returns the run.

    `settings` changes dotted keys, such as `{"train.lr": 0.01}`. `out` must not exist; the
    default is a new file in the runs folder. `trust` lets the Python files that the experiment
    names run. `on` names a host to train on, as ssh takes it. Raises `InputError` or `RunFailed`.

    `model` is an `nn.Module`, a copy of which is trained from its present weights, or a class or
    function that makes one. `data` is a Dataset, a DataLoader, or `{"train": ..., "val": ...}`,
    and `collate` joins its samples into a batch.
    """
    base = as_experiment(experiment)
    with live_experiment(base, settings, model=model, data=data, collate=collate) as ready:
        if trust:
            user_code.trust(code_to_trust(ready))
        path = new_run_path(user_folder("runs"), ready.name) if out is None else Path(out)
        _train_to_end(path, ready, progress, on)
    return open_run(path)


def resume(
    path: Run | PathLike,
    *,
    trust: bool = False,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    device: str | None = None,
    on: str | None = None,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> Run:
    """Trains a stopped or killed run to its end, and returns it.

    `trust` lets the Python files that its experiment names run. `data` names the place of data
    that has moved, or one for each source. `device` replaces the device that it trained on.
    A run that was given a live `model`, `data` or `collate` must be given them again. If
    its code has changed, `code` chooses the `"stored"` copy or the `"current"` one.

    `on` names a host to train on. A run that is still on its host is followed to its end there.
    """
    file = path_of(path)
    if host := host_of(file):
        if on not in (None, host) or data is not None or device is not None:
            refuse_run_on_host(file)
        _train_to_end(file, None, progress, host)
        return open_run(file)
    with (
        live_run(file, model=model, data=data, collate=collate, resuming=True, code=code) as places,
        running_code_of(file, trust=trust, code=code, data=places),
    ):
        _train_to_end(file, None, progress, on, places, device)
    return open_run(file)


def _train_to_end(
    path: Path,
    experiment: Experiment | None,
    progress: bool,
    host: str | None,
    data: Sequence[Path] = (),
    device: str | None = None,
) -> None:
    """With no experiment, it resumes the run. An interrupt waits for the checkpoint."""
    display = progress_display(progress)
    follower = Follower(path)
    polled_at = 0.0
    was_there = path.exists()

    def show_training() -> None:
        nonlocal polled_at
        is_due = worker.status is not None or time.monotonic() - polled_at >= _POLL_SECONDS
        if progress and worker.started and is_due:
            polled_at = time.monotonic()
            with suppress(InputError):  # The worker says what has become of a renamed file.
                display.watch(follower.poll())

    try:
        with errors_for_python(), display:
            worker: Worker | HostWorker
            if experiment is None and host_of(path):
                worker = HostWorker.attach(path)
                worker.follow_to_end(show_training, display.show_progress)
            else:
                worker = Worker() if host is None else HostWorker(host)
                worker.train_to_end(
                    path, experiment, show_training, data, device, progress=display.show_progress
                )
    except KeyboardInterrupt:
        if host_of(path):
            text = f"The run is still on {host}. Follow it with tb.resume({str(path)!r})."
            raise Stopped(text, run=path) from None
        if not path.exists() or (experiment is not None and was_there):
            raise Stopped("Stopped before training began.") from None
        raise Stopped(_describe_how_to_resume(path, host), run=path) from None


def _describe_how_to_resume(path: Path, host: str | None) -> str:
    run = open_run(path)
    arguments = [repr(str(path))]
    if records := read_contents(path).facts.get("live"):
        arguments.append(live.describe_arguments(records))
    if host is not None:
        arguments.append(f"on={host!r}")
    if code_to_trust(run.experiment):
        arguments.append("trust=True")
    return f"Stopped after step {run.steps:,}. Continue with tb.resume({', '.join(arguments)})."

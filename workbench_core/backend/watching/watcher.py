"""`tb.watch`: makes the user's own training loop write an ordinary run."""

import atexit
import operator
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from types import TracebackType
from typing import Self, SupportsIndex

from torch import distributed, nn

from workbench_core.backend.watching import description
from workbench_core.backend.watching.models import unwrapped
from workbench_core.backend.watching.recording import Recording, WatchOptions
from workbench_core.errors import InputError
from workbench_core.locations import WATCH_OUT_VARIABLE, user_folder
from workbench_core.spec.experiment.records import Status
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run import new_run_path


def watch(
    model: nn.Module,
    out: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    settings: Mapping[str, object] | Namespace | None = None,
    metric: str | None = None,
    total_steps: int | None = None,
    probe_every: int | None = None,
) -> "Watcher":
    """Starts to record a run of your own loop, which trains exactly as it would unwatched.

    `out` must not exist; the default is a new file in the runs folder. `settings` are shown when
    runs are compared, and `metric` names the run's score. `total_steps` gives the window its
    progress bar. Histograms and pictures are taken every `probe_every` steps, or never if it is 0;
    by default, as often as costs about 1% of the time.

    Wrong arguments raise `InputError`. After that, a fault in watching only warns.
    """
    if not isinstance(model, nn.Module):
        raise InputError(
            f"tb.watch takes a torch.nn.Module, not a {type(model).__name__}. Put several models "
            "into one nn.ModuleDict."
        )
    if isinstance(settings, Namespace):
        settings = vars(settings)
    if not isinstance(settings, Mapping | None):
        raise InputError("settings must be a dictionary, or the result of parse_args().")
    model = unwrapped(model)
    script = description.this_script(model)
    options = WatchOptions(
        name=str(name or description.default_name(script)),
        script=script,
        settings=settings,
        metric=metric,
        total_steps=_count("total_steps", total_steps or 0),
        probe_every=None if probe_every is None else _count("probe_every", probe_every),
    )
    if not _is_first_rank():
        return Watcher(None, None)
    path = _choose_path(out, options.name)
    recording = Recording(model, path, options)
    return Watcher(path, recording) if recording.begin() else Watcher(None, None)


class Watcher:
    """The run that `watch` has begun. It ends with its `with` block, `close` or the script."""

    def __init__(self, path: Path | None, recording: Recording | None) -> None:
        self.path = path
        """The run file. It is None on ranks after the first, and if it could not be written."""
        self._recording = recording
        self._process = os.getpid()
        self._earlier_error = getattr(sys, "last_value", None)
        self._has_ended = False
        if recording is not None:
            atexit.register(self._end_with_the_script)

    def log(
        self, step: SupportsIndex, metrics: Mapping[str, object], *, epoch: float | None = None
    ) -> None:
        """Records numbers, or tensors that hold one, at `step`. It does not wait for the GPU.

        `epoch` is how many epochs are done. With it, runs can be compared by the epoch.
        """
        if self._recording is None:
            return
        faults = self._recording.faults
        if self._has_ended:
            faults.warn("log was called after the run had ended, so those values are left out.")
            return
        with faults.guard("log"):
            if not isinstance(metrics, Mapping):
                raise InputError("call it as watcher.log(step, {'train/loss': loss})")
            epoch = None if epoch is None else float(epoch)
            self._recording.log(_count("the step", step), metrics, epoch)

    def close(self, error: BaseException | None = None) -> None:
        """Saves the weights and ends the run. `error` is what cut the loop short, if anything."""
        # A forked process, such as a DataLoader's worker, has a copy of this object.
        if self._recording is None or self._has_ended or os.getpid() != self._process:
            return
        self._has_ended = True
        atexit.unregister(self._end_with_the_script)
        with self._recording.faults.guard(f"finish the run {self.path}"):
            self._recording.end(_status_after(error), error)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close(error)

    def _end_with_the_script(self) -> None:
        error = getattr(sys, "last_value", None)  # Python leaves an uncaught exception there.
        is_interactive = hasattr(sys, "ps1")
        self.close(None if error is self._earlier_error or is_interactive else error)


def _status_after(error: BaseException | None) -> Status:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    return "stopped" if isinstance(error, KeyboardInterrupt) else "failed"


def _count(name: str, value: SupportsIndex) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not hasattr(value, "__index__") or operator.index(value) < 0:
        raise InputError(f"{name} must be a whole number from 0 on, not {value!r}.")
    return operator.index(value)


def _is_first_rank() -> bool:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank() == 0
    return os.environ.get("RANK", "0") in ("0", "-1")  # torchrun sets it before the ranks join.


def _choose_path(out: str | os.PathLike[str] | None, name: str) -> Path:
    """The path is absolute, since the script may change its folder."""
    if chosen := os.environ.get(WATCH_OUT_VARIABLE):
        first = path = Path(chosen).absolute()
        for number in count(2):
            if not path.exists():
                return path
            path = first.with_stem(f"{first.stem}-{number}")
    if out is None:
        return new_run_path(user_folder("runs"), name)
    path = Path(out).expanduser().absolute()
    refuse_existing(path)
    return path

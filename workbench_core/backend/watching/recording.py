"""Writes the run of a watched loop. Only rank 0 has one."""

import math
import time
import traceback
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from torch import distributed, nn

from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.probes.memory import MemoryProbe
from workbench_core.backend.training.ranks import Ranks
from workbench_core.backend.watching import description
from workbench_core.backend.watching.curves import Curves
from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.models import device_of, weights_of
from workbench_core.backend.watching.parameters import ParameterProbes
from workbench_core.backend.watching.probe import Probes
from workbench_core.backend.watching.steps import StepCounter
from workbench_core.backend.watching.tap import Tap
from workbench_core.backend.watching.updates import Updates
from workbench_core.errors import RunFailed, first_line
from workbench_core.spec.experiment.metric_names import likeliest_score, split_and_kind
from workbench_core.spec.experiment.own_code.record import code_facts, process_sources
from workbench_core.spec.experiment.records import Fact, Status, row
from workbench_core.spec.experiment.watched import WatchedScript
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.store.activity import listed_as_active
from workbench_core.store.contents import RunContents
from workbench_core.store.places import location_of
from workbench_core.store.writer import RunWriter

_FLUSH_SECONDS = 0.2
_GAUGE_SECONDS = 0.5
_SHORTEST_SECONDS_BETWEEN_SAVES = 10.0
_SECONDS_PER_SECOND_OF_SAVING = 100
_RATE = "train/lr"


@dataclass(frozen=True)
class WatchOptions:
    """The arguments of `watch`, once they have been checked."""

    name: str
    script: WatchedScript
    settings: Mapping[str, object] | None
    metric: str | None
    total_steps: int
    probe_every: int | None


class Recording:
    """A run from its first file to its end. Each part that fails is left out with a warning."""

    def __init__(self, model: nn.Module, path: Path, options: WatchOptions) -> None:
        self._model = model
        self._first_device = device_of(model)
        self._options = options
        self._writer = RunWriter(path, new=True)
        self._recorder = Recorder(path, self._writer, Ranks(), watch=lambda records: None)
        self.faults = Faults(self._recorder.warn)
        self._steps = StepCounter(self.faults)
        self._curves = Curves(self.faults)
        self._tap = Tap(model, self.faults)
        self._probes = Probes(model, self._tap, self.faults, options.probe_every)
        self._updates: Updates
        self._parameters: ParameterProbes
        self._memory: MemoryProbe | None = None
        self._until_end = ExitStack()
        self._epoch = math.nan
        self._began = time.monotonic()
        self._gauges_read_at = -math.inf
        self._gauges_step: int | None = None
        self._save_due_at = self._began + _SHORTEST_SECONDS_BETWEEN_SAVES
        self._written_at: dict[str, float] = {}
        """When a call that logged this metric last caused a write."""
        self._ranks = 1
        self._lost_records = False
        self._files: dict[str, str] = {}
        self._logged_names: set[str] = set()
        self._loop_logs_rate = False
        self._step_of_rate: int | None = None

    def begin(self) -> bool:
        """Writes the run file and starts to listen. Returns False if that failed."""
        with self.faults.guard(f"begin the run {self._recorder.path}"), ExitStack() as stack:
            stack.enter_context(self._writer)
            stack.enter_context(listed_as_active(self._recorder.path))
            self._recorder.progress["activity"] = "training"
            self._recorder.begin(self._first_contents(), keep_checkpoints=1, step=0)
            self._recorder.note("session", "started")
            self._note_code(at_start=True)
            self._flush()
            self._updates = Updates(self._model, self._tap, self.faults)
            stack.callback(self._updates.close)
            stack.callback(self._tap.close)
            self._parameters = ParameterProbes(
                self._model, self.faults, limits_cost=self._options.probe_every is None
            )
            stack.callback(self._parameters.close)
            self._begin_probes_if_due(0)
            self._until_end = stack.pop_all()
            return True
        return False

    def log(self, logged_step: int, metrics: Mapping[str, object], epoch: float | None) -> None:
        step = self._recorder.progress["step"] = self._steps.place(logged_step, metrics.keys())
        if epoch is not None:
            self._epoch = epoch
        for name, value in metrics.items():
            self._curves.add(step, name, value)
        if not self._logged_names.issuperset(metrics):
            self._note_new_metrics(metrics)
        self._add_learning_rate(step)
        self._take_probe()
        now = time.monotonic()
        if now - self._gauges_read_at >= _GAUGE_SECONDS:
            self._read_gauges()
        # A metric that is logged rarely is written at once, as the next call may be far off.
        if any(now - self._written_at.get(name, -math.inf) >= _FLUSH_SECONDS for name in metrics):
            self._written_at.update(dict.fromkeys(metrics, now))
            self._flush()
        if now >= self._save_due_at:
            self._flush()
            self._save_weights()
        with self.faults.guard("look inside the model"):
            self._begin_probes_if_due(step)

    def end(self, status: Status, error: BaseException | None) -> None:
        with self._until_end:
            self._take_probe()
            self._probes.cancel()
            self._tap.close()
            if status == "finished":
                self._warn_of_gaps()
            if error is not None and status == "failed":
                self._note_failure(error)
            self._recorder.emit(Fact("plan", self._plan()))
            self._note_code(at_start=False)
            self._read_gauges()
            self._flush()
            self._save_weights()
            if self._lost_records:  # The warning of the full disk was among them.
                self.faults.warn("Some records could not be written, so the run has gaps.")
            with self.faults.guard(f"finish the run {self._recorder.path}"):
                self._recorder.end(status)

    def _first_contents(self) -> RunContents:
        options = self._options
        contents = RunContents()
        contents.facts = {
            "watched": options.script,
            "experiment": description.settings_text(options.name, options.script, options.settings),
            "environment": description.environment_of(self._model),
            "plan": self._plan(),
            "progress": self._recorder.progress.copy(),
            "location": location_of(self._recorder.path),
            "tricks": {},
        }
        return contents

    def _plan(self) -> object:
        metric = self._options.metric or likeliest_score(self._curves.names)
        return description.plan_of(metric, self._options.total_steps).to_json()

    def _note_code(self, at_start: bool) -> None:
        """Stores the files imported so far. One that is stored already keeps its first text."""
        with self.faults.guard("store the script's files"):
            facts = code_facts(process_sources())
            self._files = facts["files"] | self._files
            if at_start and "git" in facts:
                self._recorder.emit(Fact("git", facts["git"]))
            self._recorder.emit(Fact("files", self._files))

    def _note_new_metrics(self, names: Collection[str]) -> None:
        self._logged_names.update(names)
        self._loop_logs_rate |= any(split_and_kind(str(name))[1] == "lr" for name in names)
        self._recorder.emit(Fact("plan", self._plan()))

    def _add_learning_rate(self, step: int) -> None:
        rate = self._updates.learning_rate
        if rate is not None and not self._loop_logs_rate and step != self._step_of_rate:
            self._step_of_rate = step
            self._curves.add(step, _RATE, rate)

    def _begin_probes_if_due(self, step: int) -> None:
        if self._probes.begin_if_due(step):
            self._parameters.begin(step)

    def _take_probe(self) -> None:
        for rows in self._parameters.take(self._steps.latest):
            self._recorder.emit(rows)
        with self.faults.guard("look inside the model"):
            for record in self._probes.take(self._steps.latest):
                self._recorder.emit(record)

    def _read_gauges(self) -> None:
        """Records the clock, the memory and the speed."""
        step, progress = self._steps.latest, self._recorder.progress
        self._gauges_read_at = time.monotonic()
        seconds = self._gauges_read_at - self._began
        if 0 < step <= self._options.total_steps:
            progress["seconds_left"] = seconds / step * (self._options.total_steps - step)
        if step == self._gauges_step:
            return
        self._gauges_step = step
        self._recorder.emit(row("clock", step, epoch=self._epoch, seconds=seconds))
        with self.faults.guard("measure the memory and the speed"):
            if self._memory is None:  # By now the model is on its device.
                self._memory = MemoryProbe(device_of(self._model))
                if device_of(self._model) != self._first_device:
                    environment = description.environment_of(self._model)
                    self._recorder.emit(Fact("environment", environment))
            if distributed.is_available() and distributed.is_initialized():
                self._ranks = distributed.get_world_size()
            for name, value in self._memory.sample().items():
                self._recorder.emit(row(f"memory/{name}", step, value=value))
            if timing := self._updates.take_timing():
                timing["samples_per_second"] *= self._ranks
                self._recorder.emit(row("timing", step, **timing))

    def _flush(self) -> None:
        self._recorder.progress["seconds"] = time.monotonic() - self._began
        with self.faults.guard("read the logged values"):
            for rows in self._curves.take():
                self._recorder.emit(rows)
        with self.faults.guard(f"write to {self._recorder.path}"):
            try:
                self._recorder.flush()
            except RunFailed:
                self._lost_records = True
                raise

    def _save_weights(self) -> None:
        start, step = time.monotonic(), self._steps.latest
        with self.faults.guard("save the weights"):
            # Nothing resumes from it, so it needs no optimizer and no random state.
            state = {"position": {"step": step}, "models": {"main": weights_of(self._model)}}
            self._writer.checkpoint(step, cast(CheckpointState, state))
        end = time.monotonic()
        wait = _SECONDS_PER_SECOND_OF_SAVING * (end - start)
        self._save_due_at = end + max(wait, _SHORTEST_SECONDS_BETWEEN_SAVES)

    def _warn_of_gaps(self) -> None:
        metric = self._options.metric
        if not self._curves.names:
            self.faults.warn("Nothing was logged. Call watcher.log(step, {'train/loss': loss}).")
        elif metric is not None and metric not in self._curves.names:
            self.faults.warn(f"The run has no score, because '{metric}' was never logged.")
        if self._curves.names and not self._probes.count and self._options.probe_every != 0:
            self.faults.warn(
                "There are no histograms, because no forward and backward pass of the watched "
                "model was seen."
            )

    def _note_failure(self, error: BaseException) -> None:
        message = f"The script raised {type(error).__name__}: {first_line(error)}"
        self._recorder.note("error", message)
        self._recorder.emit(Fact("error", message))
        self._recorder.emit(Fact("traceback", "".join(traceback.format_exception(error))))

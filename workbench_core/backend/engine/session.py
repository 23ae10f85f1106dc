"""One session of a run, new or resumed: from taking the file's lock to the finished file."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine import provenance
from workbench_core.backend.engine.code_record import late_imports, take_current_code
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.engine.hardware import device_like, list_devices, pick_device
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.launch import launch_run
from workbench_core.backend.engine.moved_data import with_data_found
from workbench_core.backend.engine.process_group import (
    ProcessGroup,
    join_ranks,
    matching_ranks,
    under_torchrun,
)
from workbench_core.backend.engine.recorder import Recorder, Watcher
from workbench_core.backend.engine.segments import Segments
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import Cancelled, RunFailed, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.own_code.choices import choice_for
from workbench_core.spec.experiment.records import Fact, Status
from workbench_core.spec.experiment.watched import refuse_watched
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.spec.protocol.facts import RunProgress
from workbench_core.spec.protocol.messages import RunJob
from workbench_core.spec.protocol.plan import Plan
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.store.activity import listed_as_active
from workbench_core.store.checkpoints import newest_readable
from workbench_core.store.contents import RunContents
from workbench_core.store.earlier_runs import trust_code_of
from workbench_core.store.places import Facts, Places, location_of, with_original_code
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import forget_final_scores
from workbench_core.store.writer import RunWriter


@dataclass(frozen=True)
class Session:
    """Trains in this process, and sets its random state and thread count.

    With DDP on it starts the ranks instead, each of which has a session of its own. Only rank 0
    touches the run file, so the others may be on machines that cannot see it.
    """

    path: Path
    stop: StopRequest = field(default_factory=StopRequest)
    watch: Watcher = lambda records: None
    """Sees every record, from the moment that the run file exists."""
    progress: Progress = ignore_progress
    """Is told of the preparations before that."""
    single_step: bool = False
    """Whether to pause after the first step."""
    trust: bool = False
    """Whether to trust the Python files that a resumed run names."""

    def start(self, experiment: Experiment) -> Status:
        """Train a new run, and return how it ended."""
        if experiment.is_distributed and not under_torchrun():
            RunWriter(self.path, new=True).refuse_existing()
            return self._launch(experiment, self._job(experiment.to_toml()))
        with self._recording(new=True) as recorder:
            experiment = matching_ranks(experiment, recorder.ranks)
            with self._prepare(experiment, recorder, checkpoint=None) as segments:
                recorder.note("session", "started")
                contents = provenance.first_contents(experiment, segments.setup)
                return self._train(segments, contents, recorder)

    def resume(self, data: Sequence[Path] = (), device: str | None = None) -> Status:
        """Go on from the newest readable checkpoint. A finished run is left as it is.

        `data` says where its data is, if that has moved, and `device` where to train from now on.
        """
        if not under_torchrun():
            facts = read_contents(self.path).facts
            refuse_watched(facts)
            if facts["status"] == "finished":
                RunWriter.remove_leftovers(self.path)
                return "finished"
            facts = _on_device(self._places(facts, data).facts(reads_data=True), device)
            experiment = experiment_of(facts, pinned=True)
            if experiment.is_distributed:
                return self._launch(experiment, self._job(None, data, device))
        with self._recording(new=False) as recorder:
            return self._resume_with(recorder, data, device)

    def try_out(self, experiment: Experiment, samples: int, memory: bool) -> TrialResult:
        """Take part in a trial as one of its ranks. A trial writes no run file."""
        with join_ranks(self.stop) as ranks:
            try:
                result = run_trial(experiment, samples, memory, ranks)
            except Exception as error:
                raise _root_cause(error, ranks, experiment) from error
            ranks.barrier()
            return result

    def _resume_with(self, recorder: Recorder, data: Sequence[Path], device: str | None) -> Status:
        ranks = recorder.ranks
        # Read the file again: another process may have written it before we got the lock.
        contents = read_contents(self.path) if ranks.is_main else RunContents()
        if ranks.broadcast(contents.facts.get("status")) == "finished":
            return "finished"
        if ranks.is_main:
            contents.facts = self._with_data(contents.facts, data, recorder)
        recorded = ranks.broadcast(contents.facts)
        running = _on_device(recorded, device)
        contents.facts = facts = with_original_code(running)
        newest = newest_readable(self.path) if ranks.is_main else (0, None, [])
        step, checkpoint, damaged_steps = ranks.broadcast(newest)
        experiment = matching_ranks(experiment_of(running, pinned=True), ranks)
        if self.trust:  # Under torchrun, only rank 0 has been through `_places`.
            trust_code_of(experiment)
        with self._prepare(experiment, recorder, checkpoint) as segments:
            provenance.check_environment(facts["environment"], segments.setup, recorder)
            if choice_for(self.path) == "current":
                take_current_code(facts, experiment, recorder, step)
            for damaged in damaged_steps:
                recorder.warn(
                    f"The checkpoint at step {damaged} is damaged; resumed from step {step}."
                )
            contents.rewind(step)
            forget_final_scores(contents)
            facts.pop("error", None)
            facts.pop("traceback", None)
            facts.pop("host", None)  # If this is a host, the laptop adds both again.
            facts.pop("last_host", None)
            _carry_over_time(facts["progress"], recorder.progress)
            recorder.progress["step"] = step
            recorder.progress["epoch"] = segments.position.epoch
            recorder.note("session", "resumed")
            if _device_in(running) != _device_in(recorded):
                recorder.note(
                    "session", f"moved from {_device_in(recorded)} to {_device_in(running)}"
                )
            return self._train(segments, contents, recorder)

    def _places(self, facts: Facts, data: Sequence[Path]) -> Places:
        """Where a resumed run's files may be. Its Python files are trusted if that was asked."""
        places = Places(facts, self.path, data)
        if self.trust:
            trust_code_of(places.experiment())
        return places

    def _with_data(self, facts: Facts, data: Sequence[Path], recorder: Recorder) -> Facts:
        """The facts with the paths of today, which the run keeps from now on."""
        before = self._places(facts, data).sources
        found = with_data_found(facts, self.path, data, partial(dataset_of, progress=self._report))
        after = Places(with_original_code(found), self.path).sources
        if after != before:
            recorder.note("session", f"found its data at {', '.join(after)}")
        return found

    def _job(
        self, text: str | None, data: Sequence[Path] = (), device: str | None = None
    ) -> RunJob:
        return RunJob(
            path=self.path.absolute(),
            experiment=text,
            single_step=self.single_step,
            data=tuple(path.absolute() for path in data),
            device=device,
        )

    def _launch(self, experiment: Experiment, job: RunJob) -> Status:
        return launch_run(job, experiment, self.stop, self.watch, self.progress)

    @contextmanager
    def _recording(self, new: bool) -> Iterator[Recorder]:
        """Join the other ranks and lock the run file. Any error leaves as a `TrickbenchError`."""
        with join_ranks(self.stop) as ranks:
            try:
                with (
                    RunWriter(self.path, new=new) if ranks.is_main else nullcontext() as writer,
                    listed_as_active(self.path),
                ):
                    yield Recorder(self.path, writer, ranks, self.watch)
            except _Explained as explained:
                raise explained.error from explained.__cause__
            except Exception as error:
                raise _root_cause(error, ranks, None) from error

    @contextmanager
    def _prepare(
        self, experiment: Experiment, recorder: Recorder, checkpoint: CheckpointState | None
    ) -> Iterator[Segments]:
        self._report("Reading the data", 0, 0)
        try:
            segments = Segments(experiment, recorder, self._report, checkpoint)
        except Exception as error:
            raise _Explained(_root_cause(error, recorder.ranks, experiment)) from error
        with closing(segments):
            yield segments

    def _report(self, doing: str, done: int, total: int) -> None:
        """Passes on the progress of the preparations, and ends them if the user has asked to."""
        if self.stop.reason:
            raise Cancelled("Stopped before training began; nothing was written.")
        self.progress(doing, done, total)

    def _train(self, segments: Segments, contents: RunContents, recorder: Recorder) -> Status:
        plan = Plan.of(contents.facts).with_total_steps(segments.setup.total_steps)
        contents.facts["plan"] = plan.to_json()
        contents.facts["tricks"] = segments.setup.tricks.report()
        contents.facts["location"] = location_of(self.path)
        contents.facts["progress"] = recorder.progress.copy()
        keep_checkpoints = segments.setup.experiment.train.keep_checkpoints
        recorder.late_facts = late_imports(contents.facts, segments.setup.experiment)
        recorder.begin(contents, keep_checkpoints, segments.position.step)
        control = Control(self.stop, recorder, self.single_step)
        try:
            status = segments.run(control, plan, contents.facts["experiment"])
        except Exception as error:
            raise _Explained(_record_failure(error, segments, recorder)) from error
        recorder.end(status)
        recorder.ranks.barrier()  # No rank may exit before the file is complete.
        return status


class _Explained(Exception):
    """Carries an error that the ranks have agreed on, so that it is not explained twice."""

    def __init__(self, error: TrickbenchError) -> None:
        super().__init__(error)
        self.error = error


def _on_device(facts: Facts, wanted: str | None) -> Facts:
    """The facts of a run that continues on the device `wanted`, or else on one like its own."""
    if wanted is None:
        device = device_like(_device_in(facts), facts["environment"]["device_name"])
    else:
        device = pick_device(wanted, list_devices())
    plan = facts["plan"]
    return facts | {"plan": plan | {"choices": plan["choices"] | {"train.device": device}}}


def _device_in(facts: Facts) -> str:
    return str(facts["plan"]["choices"]["train.device"])


def _root_cause(error: Exception, ranks: Ranks, experiment: Experiment | None) -> TrickbenchError:
    """The error to show: this rank's own in plain words, or that of the rank that failed first."""
    explained = explain(error, experiment)
    return ranks.root_cause(error, explained) if isinstance(ranks, ProcessGroup) else explained


def _record_failure(error: Exception, segments: Segments, recorder: Recorder) -> RunFailed:
    """End the run as failed, with as much as can still be saved."""
    failure = _root_cause(error, recorder.ranks, segments.setup.experiment)
    recorder.note("error", str(failure))
    recorder.emit(Fact("error", str(failure)))
    if not isinstance(error, TrickbenchError):
        recorder.emit(Fact("traceback", "".join(traceback.format_exception(error))))
    with suppress(Exception):  # These read from the device, which may be what has failed.
        recorder.emit(Fact("tricks", segments.setup.tricks.report()))
        recorder.emit_pending()
    with suppress(RunFailed):  # On a full disk, the records stay in the folder beside the file.
        recorder.end("failed")
    return RunFailed(str(failure), failure.key)


def _carry_over_time(earlier: RunProgress, progress: RunProgress) -> None:
    """A run's times count over all of its sessions."""
    if "seconds" in earlier:
        progress["seconds"] = earlier["seconds"]
    if "compiling_seconds" in earlier:
        progress["compiling_seconds"] = earlier["compiling_seconds"]

"""One sitting of a run, new or resumed: from taking the lock to the finished file."""

import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench_core.backend.data.listing import Progress, silent
from workbench_core.backend.engine import provenance
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.failures import explain
from workbench_core.backend.engine.group import Group, for_ranks, joined, under_torchrun
from workbench_core.backend.engine.hardware import list_devices
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.launch import launch_run
from workbench_core.backend.engine.recorder import Recorder, Watcher
from workbench_core.backend.engine.segments import Segments
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import Cancelled, InputError, RunFailed, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.records import Fact, Status
from workbench_core.spec.protocol.messages import RunJob
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.store.checkpoints import newest_sound
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.store.writer import RunWriter


@dataclass(frozen=True)
class Session:
    """Trains in this process, whose random state and thread count it sets.

    With DDP on it starts the ranks instead, each of which has a session of its own. Only rank 0
    touches the run file, so the others may be on machines that cannot see it.
    """

    path: Path
    stop: StopRequest = field(default_factory=StopRequest)
    watch: Watcher = lambda records: None
    """Sees every record, starting once the run file exists."""
    progress: Progress = silent
    """Follows the preparations before that."""
    single_step: bool = False
    """Pause after the first step."""
    trust: bool = False
    """Let the Python files of a resumed run run."""

    def start(self, experiment: Experiment) -> Status:
        if "ddp" in experiment.tricks and not under_torchrun():
            RunWriter(self.path, new=True).refuse_existing()
            return self._launch(experiment, experiment.to_toml())
        with self._sitting(new=True) as recorder:
            experiment = for_ranks(experiment, recorder.ranks)
            with self._prepare(experiment, recorder, None) as segments:
                recorder.note("session", "started")
                return self._train(
                    segments, provenance.first_contents(experiment, segments.setup), recorder
                )

    def resume(self) -> Status:
        """A run that has already finished is left as it is."""
        if not under_torchrun():
            facts = read_contents(self.path).facts
            if facts["status"] == "finished":
                RunWriter.tidy(self.path)
                return "finished"
            if "ddp" in (experiment := self._pinned(facts)).tricks:
                return self._launch(experiment, None)
        with self._sitting(new=False) as recorder:
            ranks = recorder.ranks
            contents = read_contents(self.path) if ranks.is_main else RunContents()
            facts = ranks.broadcast(contents.facts)
            if facts["status"] == "finished":
                return "finished"
            step, state, damaged = ranks.broadcast(
                newest_sound(self.path) if ranks.is_main else (0, None, [])
            )
            experiment = for_ranks(self._pinned(facts), ranks)
            with self._prepare(experiment, recorder, state) as segments:
                provenance.compare(facts, segments.setup, recorder)
                for lost in damaged:
                    recorder.warn(
                        f"The checkpoint at step {lost} is damaged; resumed from step {step}."
                    )
                contents.facts = facts
                contents.rewind(step)
                spent = {k: v for k, v in facts["progress"].items() if k.endswith("seconds")}
                recorder.progress.update(spent, step=step, epoch=segments.position.epoch)
                contents.facts.pop("error", None)
                contents.facts.pop("traceback", None)
                recorder.note("session", "resumed")
                return self._train(segments, contents, recorder)

    def try_out(self, experiment: Experiment, samples: int, memory: bool) -> TrialResult:
        """As one rank of a trial, which writes no run."""
        with joined(self.stop) as ranks:
            try:
                result = run_trial(experiment, samples, memory, ranks)
            except Exception as error:
                raise _blame(error, ranks, experiment) from error
            ranks.all_reduce(0)
            return result

    def _pinned(self, facts: dict[str, object]) -> Experiment:
        experiment = experiment_of(facts, pinned=True)
        if self.trust:
            user_code.trust(experiment.python_files())
        if experiment.train.device not in list_devices():
            raise InputError(
                f"This run trained on {experiment.train.device}, which is not on this machine. "
                "Resume it on one that has it."
            )
        return experiment

    def _launch(self, experiment: Experiment, text: str | None) -> Status:
        job = RunJob(path=self.path.absolute(), experiment=text, single_step=self.single_step)
        return launch_run(job, experiment, self.stop, self.watch, self.progress)

    @contextmanager
    def _sitting(self, new: bool) -> Iterator[Recorder]:
        with joined(self.stop) as ranks:
            try:
                with RunWriter(self.path, new=new) if ranks.is_main else nullcontext() as writer:
                    yield Recorder(self.path, writer, ranks, self.watch)
            except _Settled as settled:
                raise settled.args[0] from settled.__cause__
            except Exception as error:
                raise _blame(error, ranks, None) from error

    @contextmanager
    def _prepare(
        self, experiment: Experiment, recorder: Recorder, state: dict[str, Any] | None
    ) -> Iterator[Segments]:
        def progress(doing: str, done: int, total: int) -> None:
            if self.stop.reason:
                raise Cancelled("Stopped before training began; nothing was written.")
            self.progress(doing, done, total)

        progress("Reading the data", 0, 0)
        try:
            segments = Segments(experiment, recorder, progress, state)
        except Exception as error:
            raise _Settled(_blame(error, recorder.ranks, experiment)) from error
        with closing(segments):
            yield segments

    def _train(self, segments: Segments, contents: RunContents, recorder: Recorder) -> Status:
        contents.facts |= {
            "tricks": segments.setup.tricks.report(),
            "progress": dict(recorder.progress),
        }
        contents.facts["plan"]["total_steps"] = segments.setup.total_steps
        recorder.begin(
            contents, segments.setup.experiment.train.keep_checkpoints, segments.position.step
        )
        try:
            status = segments.run(Control(self.stop, recorder, self.single_step), contents.facts)
        except Exception as error:
            failure = _blame(error, recorder.ranks, segments.setup.experiment)
            recorder.note("error", str(failure))
            recorder.emit(Fact("error", str(failure)))
            if not isinstance(error, TrickbenchError):
                recorder.emit(Fact("traceback", traceback.format_exc()))
            with suppress(Exception):  # What has failed may be the very device that holds it.
                recorder.emit(Fact("tricks", segments.setup.tricks.report()))
                recorder.before_announcing()
            with suppress(RunFailed):  # On a full disk the records stay beside the file.
                recorder.end("failed")
            raise _Settled(RunFailed(str(failure), failure.key)) from error
        recorder.end(status)
        recorder.ranks.all_reduce(0)  # Nobody leaves before the file is whole.
        return status


class _Settled(Exception):
    """Carries an error that has been explained, and agreed on with the other ranks."""


def _blame(error: Exception, ranks: Ranks, experiment: Experiment | None) -> TrickbenchError:
    explained = explain(error, experiment)
    return ranks.blame(error, explained) if isinstance(ranks, Group) else explained

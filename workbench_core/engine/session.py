"""One sitting of a run, new or resumed: from taking the lock to the finished file."""

import os
import traceback
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from workbench_core.data.corpus import Corpus
from workbench_core.data.listing import Progress, silent
from workbench_core.engine.control import Control
from workbench_core.engine.hardware import describe_environment, list_devices
from workbench_core.engine.interrupts import StopRequest
from workbench_core.engine.loop import Loop
from workbench_core.engine.recorder import Recorder, Watcher
from workbench_core.engine.setup import Setup, assemble
from workbench_core.engine.state import Position, restore
from workbench_core.errors import Cancelled, InputError, RunFailed, TrickbenchError, first_line
from workbench_core.experiment.experiment import Experiment
from workbench_core.experiment.files import parse_experiment
from workbench_core.experiment.records import Fact, Rows, Status
from workbench_core.experiment.user_code import read_source
from workbench_core.store.checkpoints import newest_sound
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower
from workbench_core.store.writer import RunWriter

_DECIDES_THE_BITS = ("trickbench", "torch", "instruction_set", "device_name")


@dataclass(frozen=True)
class Session:
    """Trains in this process, whose random state and thread count it sets."""

    path: Path
    stop: StopRequest = field(default_factory=StopRequest)
    watch: Watcher = lambda records: None
    """Sees every record, starting once the run file exists."""
    progress: Progress = silent
    """Follows the preparations before that."""
    single_step: bool = False
    """Pause after the first step."""

    def start(self, experiment: Experiment) -> Status:
        with RunWriter(self.path, new=True) as writer:
            recorder = Recorder(self.watch)
            setup = self._prepare(experiment, recorder)
            contents = RunContents()
            contents.facts = {
                "experiment": experiment.to_toml(),
                "environment": _environment(setup),
                "plan": setup.plan(),
                "files": {
                    str(file): read_source(file).decode("utf-8", "replace")
                    for file in experiment.python_files()
                },
            }
            contents.add([_split_rows(setup.corpus)])
            recorder.note("session", "started")
            return self._train(setup, Position(), contents, writer, recorder)

    def resume(self) -> Status:
        """A run that has already finished is left as it is."""
        if self._read().facts["status"] == "finished":
            RunWriter.tidy(self.path)
            return "finished"
        with RunWriter(self.path, new=False) as writer:
            contents, recorder = self._read(), Recorder(self.watch)
            facts = contents.facts
            experiment = parse_experiment(facts["experiment"]).with_values(facts["plan"]["choices"])
            if experiment.train.device not in list_devices():
                raise InputError(
                    f"This run trained on {experiment.train.device}, which is not on this "
                    "machine. Resume it on one that has it."
                )
            setup = self._prepare(experiment, recorder)
            _compare_environments(facts["environment"], _environment(setup), setup, recorder)
            step, state, damaged = newest_sound(self.path)
            for lost in damaged:
                recorder.warn(
                    f"The checkpoint at step {lost} is damaged; resumed from step {step}."
                )
            position = restore(setup, state) if state else Position()
            contents.rewind(step)
            seconds = facts.get("progress", {}).get("seconds", 0)
            recorder.progress.update(step=step, epoch=position.epoch, seconds=seconds)
            facts.pop("error", None)
            facts.pop("traceback", None)
            recorder.note("session", "resumed")
            return self._train(setup, position, contents, writer, recorder)

    def _read(self) -> RunContents:
        return RunContents(Follower(self.path).poll())

    def _prepare(self, experiment: Experiment, recorder: Recorder) -> Setup:
        def progress(doing: str, done: int, total: int) -> None:
            if self.stop.reason:
                raise Cancelled("Stopped before training began; nothing was written.")
            self.progress(doing, done, total)

        try:
            progress("Reading the data", 0, 0)
            return assemble(experiment, recorder, progress)
        except TrickbenchError:
            raise
        except Exception as error:
            raise RunFailed(_explain(error)) from error

    def _train(
        self,
        setup: Setup,
        position: Position,
        contents: RunContents,
        writer: RunWriter,
        recorder: Recorder,
    ) -> Status:
        contents.facts |= {"tricks": setup.tricks.report(), "progress": dict(recorder.progress)}
        writer.begin(contents, setup.experiment.train.keep_checkpoints, upto=position.step)
        recorder.writer = writer
        self.watch([Fact(name, value) for name, value in contents.facts.items()])
        try:
            control = Control(writer.inbox, self.stop, recorder, self.single_step)
            with closing(setup.loader):
                status = Loop(setup, position, writer, recorder, control).run()
        except Exception as error:
            message = _explain(error)
            recorder.note("error", message)
            recorder.emit(Fact("error", message))
            if not isinstance(error, TrickbenchError):
                recorder.emit(Fact("traceback", traceback.format_exc()))
            with suppress(RunFailed):  # On a full disk the records stay beside the file.
                writer.end("failed", recorder.take())
            raise RunFailed(message) from error
        writer.end(status, recorder.take())
        return status


def _split_rows(corpus: Corpus) -> Rows:
    """Which sample went into which split."""
    parts = list(corpus.splits.values())
    samples = np.concatenate(parts)
    columns = {
        "step": np.zeros(len(samples), np.int8),
        "sample": samples,
        "split": np.repeat(np.arange(3, dtype=np.int8), list(map(len, parts))),
        "label": corpus.labels[samples],
    }
    files = [corpus.store.file(index) or "" for index in samples.tolist()]
    if any(files):
        columns["file"] = np.array([os.fsencode(file) for file in files])
    return Rows("splits", columns)


def _environment(setup: Setup) -> dict[str, Any]:
    return describe_environment(setup.rig.device) | {"data_fingerprint": setup.corpus.fingerprint}


def _compare_environments(
    then: dict[str, Any], now: dict[str, Any], setup: Setup, recorder: Recorder
) -> None:
    if then["data_fingerprint"] != now["data_fingerprint"]:
        raise InputError(
            f"The data ({setup.experiment.data.source}) has changed since this run began, so it "
            "cannot be resumed. Put the data back as it was, or start a new run.",
            "data.source",
        )
    for key in _DECIDES_THE_BITS:
        if then[key] != now[key]:
            recorder.warn(
                f"Resumed with {key} {now[key]}, not {then[key]}: the last bits may differ from "
                "an unbroken run's."
            )


def _explain(error: Exception) -> str:
    if isinstance(error, TrickbenchError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or "out of memory" in text or "can't allocate" in text:
        return (
            "Out of memory. Lower train.batch_size and switch on accumulation to keep the "
            "effective batch, or lower data.image_size."
        )
    return f"Training failed with {type(error).__name__}: {first_line(error)}"

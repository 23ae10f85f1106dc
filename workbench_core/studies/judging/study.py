"""Carries out a judgement: the two commands take turns on each seed, on a quiet machine."""

from contextlib import suppress
from functools import partial

from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.verdict_settings import MOST_SEEDS
from workbench_core.studies.judging.findings import judge_commands
from workbench_core.studies.judging.runs import Measurement, measure
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.report import verdict_summary

WARM_UP_SEED = MOST_SEEDS
"""The seeds that are scored count from 0, so this is never one of them."""


def carry_out_judgement(runner: TrialRunner, record: StudyRecord) -> None:
    """Saves each run as it ends, and the verdict only after the last.

    A verdict on the seeds so far would invite stopping at a lucky moment.
    """
    runner.devices = _devices_without_torch()
    _Judgement(runner, record).run()


def turns(seeds: int) -> list[tuple[str, int]]:
    """Old, new, new, old, and so on, so that neither gains from going first or from drift."""
    order = []
    for seed in range(seeds):
        arms = ("old", "new") if seed % 2 == 0 else ("new", "old")
        order += [(arm, seed) for arm in arms]
    return order


class _Judgement:
    """One pass over the runs of a judgement. Those that it has saved before come back at once."""

    def __init__(self, runner: TrialRunner, record: StudyRecord) -> None:
        assert record.question.commands is not None
        self._runner = runner
        self._record = record
        self._commands = record.question.commands
        self._turns = turns(record.question.settings.seeds)
        self._needs_warm_up = self._commands.warm_up

    def run(self) -> None:
        record = self._record
        reused = len(record.study.timings)
        record.save()  # It has now begun, so a failure keeps the study, with its logs.
        runs: dict[str, list[Measurement]] = {"old": [], "new": []}
        for arm, seed in self._turns:
            name = f"{arm}-seed-{seed}"
            runs[arm].append(record.timed(name, Measurement, partial(self._measure, arm, seed)))
        verdict = judge_commands(self._commands, runs["old"], runs["new"], record.look)
        notes = verdict.notes
        if reused:
            notes = [*notes, f"It includes {counted(reused, 'run')} from before it was continued."]
        study = record.study
        verdict = verdict.model_copy(
            update={"runs": str(study.folder), "study": study.id, "reused": reused, "notes": notes}
        )
        record.save(rows=[verdict], summary=verdict_summary(verdict))

    def _measure(self, arm: str, seed: int) -> Measurement:
        """Runs the command, and again if other work has begun on the machine meanwhile."""
        while True:
            self._runner.wait_until_quiet()
            if self._needs_warm_up:
                self._needs_warm_up = False
                self._run("old", WARM_UP_SEED)
                self._run("new", WARM_UP_SEED)
            measurement = self._run(arm, seed)
            if self._runner.is_quiet():
                return measurement

    def _run(self, arm: str, seed: int) -> Measurement:
        if change := self._commands.change_since():
            raise InputError(
                f"{change} Runs from before and after cannot be compared, so judge the commands "
                "again."
            )
        return measure(self._commands, arm, seed, self._record.study.folder, self._tick)

    def _tick(self, doing: str) -> None:
        if self._runner.cancelled():
            raise Cancelled("Cancelled.")
        finished = len(self._record.study.timings)
        self._runner.progress(f"{doing}. Finished", finished, len(self._turns))


def _devices_without_torch() -> list[str]:
    """Every device that a command could use, so that the queue starts no job on any of them."""
    import pynvml

    gpus = 0
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        gpus = pynvml.nvmlDeviceGetCount()
        pynvml.nvmlShutdown()
    return ["cpu", "mps", *(f"cuda:{number}" for number in range(gpus))]

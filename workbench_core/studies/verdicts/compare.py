"""Carries out a verdict or an ablation, from the speed, the memory and the quality of its arms."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.verdicts import AblationRow, Finding, Unanswered, Verdict
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.statistics import NOT_MEASURED, ErrorBudget
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts import notes
from workbench_core.studies.verdicts.planning import RowPlan, plan_rows
from workbench_core.studies.verdicts.quality import unmeasured_quality
from workbench_core.studies.verdicts.run_findings import RunFindings, judge_runs
from workbench_core.studies.verdicts.run_plan import scored_part
from workbench_core.studies.verdicts.speed import Timing, not_timed, time_arms, timing_seconds
from workbench_core.studies.verdicts.training import ArmTrainer
from workbench_core.studies.verdicts.wording import describe_ablation, describe_answer


def give_verdicts(runner: TrialRunner, record: StudyRecord) -> None:
    """Saves each row as soon as it has an answer. On a busy machine, the timing comes last."""
    _Measurement(runner, record).run()


class _Measurement:
    """One pass over the rows of a study."""

    def __init__(self, runner: TrialRunner, record: StudyRecord) -> None:
        self._runner = runner
        self._record = record
        self._settings = record.question.settings
        self._task = TASKS.get(record.question.experiment.task)
        self._plans = plan_rows(runner, record.question)
        self._trainer = ArmTrainer(runner, record)
        self._arms_to_train = [plan.to_train for plan in self._plans if plan.to_train]

    def run(self) -> None:
        self._trainer.announce_cost(self._arms_to_train, self._timing_seconds())
        waiting: dict[int, RunFindings] = {}
        for number, plan in enumerate(self._plans):
            if plan.error:
                self._save(number, self._unanswered(plan, plan.error))
                continue
            with self._measuring(number):
                must_wait = self._quality_goes_first(plan)
                timing = not_timed(notes.TIMING_WAITS) if must_wait else self._time(plan)
                findings = self._train_and_judge(plan)
                if must_wait:
                    waiting[number] = findings
                self._save(number, self._verdict(plan, timing, findings))
        for number, findings in waiting.items():
            plan = self._plans[number]
            with self._measuring(number):
                self._save(number, self._verdict(plan, self._time(plan), findings))

    def _timing_seconds(self) -> float:
        return sum(map(self._needs_timing, self._plans)) * timing_seconds(self._settings.quick)

    def _needs_timing(self, plan: RowPlan) -> bool:
        is_timed = plan.comparison.tried in self._record.study.timings
        return self._settings.measures_speed and not plan.error and not is_timed

    def _quality_goes_first(self, plan: RowPlan) -> bool:
        if plan.to_train is None or not self._needs_timing(plan):
            return False
        return not self._runner.is_quiet()

    def _time(self, plan: RowPlan) -> Timing:
        """Added seeds do not time again, so that speed gets only one look."""
        if not self._settings.measures_speed:
            return not_timed()
        arms = plan.comparison.arms
        return self._record.timed(
            plan.comparison.tried,
            Timing,
            lambda: time_arms(self._runner, arms, self._settings.quick, len(self._plans)),
        )

    def _train_and_judge(self, plan: RowPlan) -> RunFindings:
        if plan.to_train is None:
            idle = notes.on_tricks_without_effect(plan.comparison.arms, plan.trials, runs=())
            return RunFindings(unmeasured_quality(self._task), idle)
        runs = self._trainer.train(plan.to_train)
        part = scored_part(self._arms_to_train, self._settings)
        budget = ErrorBudget(comparisons=len(self._plans), look=self._record.look)
        return judge_runs(plan, runs, self._settings, part, budget)

    def _verdict(self, plan: RowPlan, timing: Timing, findings: RunFindings) -> Verdict:
        comparison = plan.comparison
        return Verdict(
            tried=comparison.tried,
            trick=comparison.trick,
            instead_of=comparison.instead_of,
            on_top_of=comparison.on_top_of,
            same_run=plan.is_same_run,
            speed=timing.speed,
            memory=timing.memory,
            quality=findings.quality,
            warm_up=timing.warm_up,
            time_to_target=findings.time_to_target,
            equal_time=findings.equal_time,
            notes=[
                *comparison.arms.notes,
                *timing.notes,
                *findings.notes,
                *self._machine_notes(plan),
            ],
            runs=str(self._record.study.folder) if plan.to_train else None,
            reused=findings.reused,
            study=self._record.study.id,
            comparisons=len(self._plans),
            device=self._runner.device_name(comparison.arms.new),
        )

    def _machine_notes(self, plan: RowPlan) -> list[str]:
        hosts = self._runner.hosts
        if len(hosts) == 1:
            return []
        sentences = []
        if self._settings.measures_speed or self._settings.times_whole_runs:
            sentences.append(f"All timings and memory peaks were taken on {hosts[0]}.")
        if plan.to_train and not self._settings.times_whole_runs:
            sentences.append(
                f"The seeds were shared among {' and '.join(hosts)}, with both arms of a seed on "
                "one machine."
            )
        return sentences

    def _unanswered(self, plan: RowPlan, error: RunFailed) -> Unanswered:
        nothing = Finding(**NOT_MEASURED.model_dump(), verdict="unclear")
        return Unanswered(
            tried=plan.comparison.tried,
            trick=plan.comparison.tried,
            on_top_of=plan.comparison.on_top_of,
            speed=nothing,
            memory=nothing,
            quality=unmeasured_quality(self._task),
            notes=[],
            runs=None,
            error=str(error),
        )

    def _save(self, number: int, row: AblationRow) -> None:
        """The later rows keep their answers from an earlier look until they have new ones."""
        rows = list(self._record.study.rows)
        rows[number : number + 1] = [row]
        is_ablation = self._record.question.kind == "ablation"
        summary = describe_ablation(rows) if is_ablation else describe_answer(row)
        self._record.save(rows=rows, summary=summary)

    @contextmanager
    def _measuring(self, number: int) -> Iterator[None]:
        """In an ablation, progress names the row, and a trial that fails costs only that row."""
        if self._record.question.kind != "ablation":
            yield
            return
        plan = self._plans[number]
        heading = f"{plan.comparison.tried} ({number + 1} of {len(self._plans)})"
        show = self._runner.progress
        self._runner.progress = lambda doing, done, total: show(f"{heading}: {doing}", done, total)
        try:
            yield
        except RunFailed as error:
            self._save(number, self._unanswered(plan, error))
        finally:
            self._runner.progress = show

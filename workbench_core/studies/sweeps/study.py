"""A sweep as a saved study: the queue trains its jobs, and then its winner is confirmed."""

import time

from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.sweeps import Confirmation, SweepPlan
from workbench_core.studies import queue
from workbench_core.studies.job_training import job_experiment
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.saved.files import load_study, lock_study
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps.confirmation import judge_winner, new_seeds
from workbench_core.studies.sweeps.explanation import Explanation, explain_jobs
from workbench_core.studies.sweeps.planning import plan_sweep
from workbench_core.studies.sweeps.wording import describe_result, describe_start
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.whole_runs.assignment import refuse_other_data
from workbench_core.studies.whole_runs.shelf import scores_of

_POLL_SECONDS = 0.5


def carry_out_sweep(runner: TrialRunner, record: StudyRecord) -> None:
    """A new sweep only queues its jobs. Resuming it waits for them, and confirms the winner."""
    folder = JobFolder()
    if not queue.jobs_of_study(folder, record.study.id):
        _queue_jobs(runner, record)
        return
    for _ in queue.follow(folder, record.study.id):
        if runner.cancelled():
            raise Cancelled("Cancelled.")
        runner.progress("Waiting for the queue", 0, 0)
    sweep = explain_sweep(record.study)
    if sweep.awaits_confirmation and _can_confirm_here(runner, sweep):
        record.save(confirmation=_confirm(runner, sweep))
    _save_result(record)


def explain_sweep(study: Study) -> Explanation:
    """The sweep as it stands now, from its jobs in the queue and those that have left it."""
    jobs = queue.jobs_of_study(JobFolder(), study.id)
    if not jobs:
        raise InputError(
            f"The sweep {study.id} has no jobs: they were never queued, or their files are gone. "
            "Delete it, and start it again."
        )
    return explain_jobs(jobs, _plan_of(study), study.confirmation)


def has_new_winner(study: Study) -> bool:
    """Whether it is a sweep whose jobs were retried, and gave a winner that needs confirming."""
    return study.question.kind == "sweep" and explain_sweep(study).awaits_confirmation


def note_end_of_jobs(study_id: str) -> bool:
    """Saves the result for the list of studies. Returns whether to confirm the winner now.

    Whoever has waited for the jobs calls this. It does nothing while the sweep is still running.
    """
    if load_study(study_id).status == "running":
        return False
    try:
        lock = lock_study(study_id)
    except InputError:  # Another window or command has waited for them too.
        return False
    try:
        sweep = _save_result(StudyRecord(load_study(study_id)))
    finally:
        lock.release()
    return sweep.awaits_confirmation and not sweep.was_cut_short


def wait_for_other_confirmation(study_id: str, progress: Progress) -> None:
    """An open window may have been the first to see the last job end."""
    while load_study(study_id).status == "running" and not JobFolder().paused:
        progress("Waiting for the winner to be confirmed", 0, 0)
        time.sleep(_POLL_SECONDS)


def _plan_of(study: Study) -> SweepPlan:
    return study.question.sweep or SweepPlan()


def _queue_jobs(runner: TrialRunner, record: StudyRecord) -> None:
    folder = JobFolder()
    experiment = record.question.experiment
    plan = _plan_of(record.study)
    jobs = plan_sweep(experiment, plan, record.study.id)
    refuse_other_data(experiment, runner.surveys)
    queue.assign_devices(runner, experiment, jobs, plan.cluster)
    try:
        queue.enqueue(folder, jobs, plan.cluster)
    finally:  # Jobs that a cluster has refused are in the queue all the same.
        if folder.jobs(record.study.id):
            _save_as_queued(record, len(jobs))


def _save_as_queued(record: StudyRecord, jobs: int) -> None:
    """Saves what will hold once the jobs have ended. Until then, it is listed as running."""
    plan = _plan_of(record.study)
    status = "unconfirmed" if plan.confirms_a_winner else "finished"
    record.save(summary=describe_start(plan, jobs), status=status)


def _save_result(record: StudyRecord) -> Explanation:
    sweep = explain_sweep(record.study)
    if sweep.open_jobs:  # The queue is paused.
        _save_as_queued(record, len(sweep.jobs))
    else:
        status = "unconfirmed" if sweep.awaits_confirmation else "finished"
        record.save(summary=describe_result(sweep), status=status, error="")
    return sweep


def _can_confirm_here(runner: TrialRunner, sweep: Explanation) -> bool:
    """False on a cluster's login node, if only its other nodes have the winner's device."""
    assert sweep.winner is not None
    if sweep.plan.cluster is None:
        return True
    try:
        runner.survey.placement(job_experiment(sweep.winner.jobs[0], sweep.winner.values))
    except InputError:
        return False
    return True


def _confirm(runner: TrialRunner, sweep: Explanation) -> Confirmation:
    winner = sweep.winner
    assert winner is not None
    seeds = new_seeds(sweep)
    experiments = [job_experiment(winner.jobs[0], winner.values | {"seed": seed}) for seed in seeds]
    runner.train_on_first_host_only()  # A sweep's hosts may have devices of any kind.
    runner.announce_cost(experiments)
    runs = runner.whole_runs(experiments, "Confirming the winner")
    held_back = {seed: scores_of(run, "held_back") for seed, run in zip(seeds, runs, strict=True)}
    return judge_winner(winner, held_back)

"""Saves studies with given figures, for tests of the window that need not train anything."""

from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import (
    Interval,
    Limit,
    Memory,
    Quality,
    Speed,
    Verdict,
    WarmUp,
)
from workbench_core.studies.saved.files import new_study, save_study
from workbench_core.studies.saved.question import Question
from workbench_core.studies.verdicts.wording import describe_headline


def row_on(trick, gain=0.02, more_seeds=None, **fields):
    """Accuracy rises by `gain`, give or take one point. With `more_seeds`, seeds limit it."""
    old = [0.80, 0.81, 0.82]
    quality = Quality(
        estimate=gain,
        low=gain - 0.01,
        high=gain + 0.01,
        verdict="better" if gain > 0.01 else "unclear",
        old=old,
        new=[score + gain for score in old],
        failed=0,
        metric="val/accuracy",
        higher_is_better=True,
        old_score=Interval(estimate=0.81, low=0.79, high=0.83),
        new_score=Interval(estimate=0.81 + gain, low=0.79 + gain, high=0.83 + gain),
        seeds=[0, 1, 2],
        samples=2000,
        held_back=False,
        limit=Limit(by="seeds" if more_seeds else "samples", more_seeds=more_seeds),
        comparisons=1,
        look=1,
    )
    return Verdict(
        **{"tried": trick, "trick": trick} | fields,
        speed=Speed(estimate=0.9, low=0.85, high=0.95, verdict="worse", old=[100], new=[90]),
        memory=Memory(estimate=1, low=1, high=1, verdict="same", old=2**20, new=2**20),
        quality=quality,
        warm_up=WarmUp(old=0.1, new=0.1, pays_off_at_step=None, total_steps=14),
        notes=[],
        runs=None,
        reused=0,
    )


def save_answer(question, **fields):
    return save_study(new_study(question).model_copy(update={"status": "finished"} | fields))


def save_verdict(experiment, trick, **figures):
    settings = VerdictSettings(seeds=3)
    question = Question(kind="verdict", experiment=experiment, trick=trick, settings=settings)
    row = row_on(trick, **figures)
    return save_answer(question, rows=[row], summary=describe_headline(row))

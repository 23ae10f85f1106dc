"""The sentences of verdicts and ablations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import (
    Limit,
    Memory,
    Quality,
    Speed,
    TimeToTarget,
    Verdict,
)
from workbench_core.studies.numbers import ScoreFormat
from workbench_core.studies.verdicts import wording
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.speed import not_timed
from workbench_core.studies.verdicts.table import verdict_table

FASTER = Speed(estimate=1.31, low=1.27, high=1.36, verdict="better", old=[1] * 16, new=[1] * 16)
SMALLER = Memory(estimate=0.5, low=0.5, high=0.5, verdict="better", old=4096, new=2048)


def quality(low=0.004, high=0.02, verdict="better", old=0.883, **fields):
    estimate = (low + high) / 2
    fields = {"metric": "val/accuracy", "higher_is_better": True, "samples": 2000} | fields
    finding = {"estimate": estimate, "low": low, "high": high, "verdict": verdict}
    return Quality(**finding, old=[old] * 5, new=[old + estimate] * 5, **fields)


def row(quality, trick="mixup", **fields):
    fields = dict(not_timed()) | {"tried": trick, "runs": None, "reused": 0} | fields
    return Verdict(quality=quality, trick=trick, **fields)


@pytest.mark.parametrize(
    ("verdict", "headline"),
    [
        (
            row(quality()),
            "With mixup, accuracy is 1.2 points higher than without it: 89.5% against 88.3% "
            "(95% interval +0.4 to +2.0).",
        ),
        (
            row(quality(-0.02, -0.004, "worse"), trick=None, tried="train.lr=0.1"),
            "With train.lr=0.1, accuracy is 1.2 points lower than without that change: 87.1% "
            "against 88.3% (95% interval -2.0 to -0.4).",
        ),
        (
            row(quality(-0.5, -0.1, old=2.0, metric="val/mae", higher_is_better=False)),
            "With mixup, MAE is 0.30 lower than without it, which is better: 1.70 against 2.00 "
            "(95% interval -0.50 to -0.10).",
        ),
        (
            row(quality(-5, 8, "unclear", old=2.25, metric="val/mae", higher_is_better=False)),
            "With mixup, MAE is not clearly higher or lower than without it: 3.75 against 2.25 "
            "(+1.50, 95% interval -5.00 to +8.00).",
        ),
        (
            row(quality(-0.004, 0.02, "unclear"), on_top_of=["amp"]),
            "With mixup added, accuracy is not clearly higher or lower than without it: 89.1% "
            "against 88.3% (+0.8 points, 95% interval -0.4 to +2.0).",
        ),
        (
            row(quality(-0.001, 0.003, "unclear")),
            "With mixup, accuracy shows no difference beyond 0.3 points: 88.4% against 88.3% "
            "without it (95% interval -0.1 to +0.3).",
        ),
        (
            row(quality().model_copy(update={"old": None}), "amp", speed=FASTER, memory=SMALLER),
            "With amp, training is 1.31 times as fast as without it (95% interval 1.27 to 1.36), "
            "and peak memory is 0.50 times as large (2 KiB against 4 KiB).",
        ),
    ],
)
def test_the_headline_says_which_way_round_the_change_is(verdict, headline):
    assert wording.describe_headline(verdict) == headline


@pytest.mark.parametrize(
    ("low", "high", "verdict", "words"),
    [
        (-0.002, 0.001, "unclear", "accuracy: no difference beyond 0.2 points"),
        (-0.012, 0.013, "unclear", "accuracy unclear (-1.2 to +1.3 points)"),
        (-0.0024, 0.001, "unclear", "accuracy: no difference beyond 0.3 points"),
        (0.004, 0.012, "better", "accuracy +0.8 points (+0.4 to +1.2)"),
        (0.0004, 0.012, "better", "accuracy +0.62 points (+0.04 to +1.20)"),
    ],
)
def test_the_short_form_rounds_its_bounds_outwards(low, high, verdict, words):
    assert wording.describe_briefly(row(quality(low, high, verdict))) == words


@given(st.floats(1e-6, 100), st.floats(1e-6, 100), st.sampled_from(["val/accuracy", "val/mae"]))
def test_a_written_interval_holds_the_true_one_and_stays_clear_of_zero(low, width, metric):
    form = ScoreFormat.fitting(metric, low, low + width)
    span = form.change_span(low, low + width).replace(",", "")
    written_low, written_high = (float(text) / form.scale for text in span.split(" to "))
    assert 0 < written_low <= low * (1 + 1e-8) and written_high >= (low + width) * (1 - 1e-8)


def test_a_changed_value_is_compared_with_the_old_one():
    verdict = row(quality(), trick=None, tried="train.lr=0.1", instead_of="train.lr=0.001")
    assert "1.2 points higher than with train.lr=0.001:" in wording.describe_headline(verdict)
    method = describe_method([verdict], VerdictSettings())
    assert "comparing train.lr=0.1 with train.lr=0.001." in method


def test_a_table_has_no_columns_for_timings_that_were_left_out():
    assert "speed verdict" not in verdict_table([row(quality())])[0]
    header, cells = verdict_table([row(quality(), speed=FASTER)])
    assert dict(zip(header, cells, strict=True))["speed"] == 1.31


def test_speed_and_memory_follow_the_headline():
    verdict = row(quality(), speed=FASTER, memory=SMALLER)
    assert wording.describe_details(verdict) == [
        "Training is 1.31 times as fast (95% interval 1.27 to 1.36), and peak memory is 0.50 times "
        "as large (2 KiB against 4 KiB)."
    ]
    assert wording.describe_briefly(verdict).endswith(
        "; 1.31 times as fast (1.27 to 1.36); 0.50 times the peak memory"
    )


def test_the_limit_says_what_would_settle_an_unclear_answer():
    def unclear(folds=None, **limit):
        return row(quality(-0.01, 0.03, "unclear", limit=Limit(**limit), folds=folds))

    by_seeds = unclear(by="seeds", more_seeds=7)
    assert wording.describe_limit(by_seeds) == (
        "The number of seeds limits this answer: if the difference is real, about 7 more seeds "
        "would settle it."
    )
    by_samples = unclear(by="samples", more_seeds=2, more_samples=4123)
    assert "4,200 more validation samples or 2 more seeds" in wording.describe_limit(by_samples)
    assert "1 more repeat " in wording.describe_limit(unclear(5, by="seeds", more_seeds=1))
    assert "it would take both" in wording.describe_limit(unclear(by="samples"))
    clear = row(quality(limit=Limit(by="seeds")))
    assert wording.describe_limit(clear).startswith("This answer is settled. More seeds would")
    assert wording.advised_seeds([by_seeds, by_samples]) == 7
    assert wording.advised_seeds([by_samples]) is None


def test_a_settled_score_does_not_claim_to_settle_the_time_to_a_target():
    runs = {"old": [2.0], "new": [1.0], "old_runs": [], "new_runs": []}
    sooner = TimeToTarget(
        estimate=0.5,
        low=0.2,
        high=1.2,
        verdict="unclear",
        target=0.8,
        metric="val/accuracy",
        **runs,
    )
    verdict = row(quality(limit=Limit(by="seeds")), time_to_target=sooner)
    assert wording.describe_limit(verdict).startswith("The answer on the final accuracy is settled")


def test_an_ablation_is_summed_up_in_a_sentence():
    rows = [
        row(quality(), comparisons=3),
        row(quality(-0.02, -0.004, "worse"), "ema", comparisons=3),
        row(quality(-0.02, 0.02, "unclear"), "amp", comparisons=3),
    ]
    assert wording.describe_ablation(rows) == (
        "Taking away 3 tricks, one at a time, shows that accuracy is better with mixup, and worse "
        "with ema."
    )
    assert "the first 1 of 3 tricks" in wording.describe_ablation(rows[:1])


def test_the_method_names_all_that_was_done_and_nothing_else():
    done = [
        "5 folds",
        "40 groups",
        "held back",
        "learning rate",
        "Bonferroni",
        "3 looks",
        "16 pairs",
    ]
    plain = describe_method([row(quality(look=1), device="a toy CPU")], VerdictSettings())
    assert "on a toy CPU" in plain and "5 seeds" in plain and "2,000 validation samples" in plain
    assert not [words for words in done if words in plain]

    fields = {"folds": 5, "groups": 40, "held_back": True, "rates": (0.1, 0.3), "look": 3}
    step = row(quality(**fields), speed=FASTER, comparisons=4, on_top_of=["amp"])
    full = describe_method([step], VerdictSettings(cumulative=True))
    redrawn = describe_method([row(quality(split_per_seed=True))], VerdictSettings())
    assert "Nadeau" in redrawn and "Nadeau" not in plain
    assert [words for words in done if words in full] == done and "(amp, mixup)" in full

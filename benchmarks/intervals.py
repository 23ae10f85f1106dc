"""Prints how often simulated studies claim, cover and find: python intervals.py [TRIALS].

Figures in brackets are those of the naive method. The simulations are seeded, and are the same as
those that the tests run in a reduced form.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulations import hard_cases, learners, studies
from tests.support.simulations.studies import rate_of
from tests.support.simulations.worlds import DESIGNS, MIXES, Design, Mix

DESIGN_COLUMNS = ("Split", "Samples", "Seeds")
SINGLE_VERDICTS = ("False claims", "In any of three looks", "Covers the gain", "Covers the score")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))


def percentages(rates: Iterable[float], naive: Iterable[float] = ()) -> list[str]:
    cells = [f"{100 * rate:.1f}" for rate in rates]
    for column, rate in enumerate(naive):
        cells[column] += f" ({100 * rate:.0f})"
    return cells


def single_verdicts(design: Design, mix: Mix, trials: int, naive: bool) -> list[float]:
    """The rates that `SINGLE_VERDICTS` names. The naive method has no interval for a score."""
    claims = rate_of(studies.claims_with_added_seeds, trials, design, mix, naive=naive)
    gain, _, *score = rate_of(studies.covers_a_gain, trials, design, mix, naive=naive)
    return [*claims, gain, *score]


def print_single_verdicts(trials: int) -> None:
    """Each design's trials are divided among the mixes."""
    ours, naive = (
        np.array(
            [
                [
                    single_verdicts(design, mix, trials // len(MIXES), naive)
                    for mix in MIXES.values()
                ]
                for design in DESIGNS
            ]
        )
        for naive in (False, True)
    )
    print_header("Verdicts, by design", *DESIGN_COLUMNS, *SINGLE_VERDICTS)
    for row, design in enumerate(DESIGNS):
        cells = percentages(ours[row].mean(axis=0), naive[row].mean(axis=0))
        print_row(design.split, design.samples, design.seeds, *cells)
    print_header("The same verdicts, by mix", "Mix", *SINGLE_VERDICTS)
    for column, name in enumerate(MIXES):
        print_row(name, *percentages(ours[:, column].mean(axis=0), naive[:, column].mean(axis=0)))


def print_choices(trials: int) -> None:
    print_header(
        "False claims among many rows, and after a choice",
        *DESIGN_COLUMNS,
        *("Ablation of 10 rows", "`best_weights`", "The best of 20 rates"),
    )
    for design in DESIGNS:
        ours, naive = (
            [
                rate_of(studies.claims_in_an_ablation, trials, design, MIXES["even"], naive=naive),
                rate_of(studies.claims_with_best_weights, trials, design, naive=naive),
                rate_of(studies.claims_for_a_sweeps_winner, trials, design, naive=naive),
            ]
            for naive in (False, True)
        )
        print_row(design.split, design.samples, design.seeds, *percentages(ours, naive))


def print_power(trials: int) -> None:
    mixes = [name for name, mix in MIXES.items() if mix.disagreement == 0.06]
    print_header("A gain of 2 points on 2,000 samples is found with 5 seeds", "Split", *mixes)
    for redrawn in (False, True):
        design = Design(2000, 5, redrawn)
        found = [rate_of(studies.covers_a_gain, trials, design, MIXES[name])[1] for name in mixes]
        print_row(design.split, *percentages(found))


def print_learners(trials: int) -> None:
    print_header(
        "Coverage with real learners",
        *("Labels", "Runs", "The difference", "Nearest neighbour", "Least squares"),
    )
    for labels, signal in (("Coin flips", 0), ("Learnable", 0.5)):
        for folds, seeds in ((5, 1), (10, 1), (5, 10), (0, 5), (0, 20)):
            runs = f"{folds} folds x {seeds}" if folds else f"{seeds} redrawn splits"
            ours, naive = (
                rate_of(learners.covers_with_learners, trials, signal, folds, seeds, naive=naive)
                for naive in (False, True)
            )
            print_row(labels, runs, *percentages(ours, naive))


def print_hard_cases(trials: int) -> None:
    print_header("Coverage in hard cases", "Validation set", "The difference", "The score")
    for count, accuracy in ((5, 0.8), (30, 0.8), (30, 0.95)):
        ours, naive = (
            rate_of(hard_cases.covers_with_groups, trials, count, accuracy, ignore_groups=ignore)
            for ignore in (False, True)
        )
        print_row(f"{count} unequal groups, {accuracy:.0%} right", *percentages(ours, naive))
    for count, skew in ((100, 1), (100, 1.5), (2000, 1.5)):
        rates = rate_of(hard_cases.covers_with_skewed_errors, trials, count, skew)
        print_row(f"{count} log-normal errors, sigma {skew}", *percentages(rates))
    rates = rate_of(hard_cases.covers_with_different_samples, trials, 500)
    print_row("500 samples, half of them in both arms", *percentages(rates))


def print_advice(trials: int) -> None:
    print_header("Following the advice finds the gain", "First study", "More", "Found")
    for samples, mix, gain, remedy in (
        (2000, "seeds", 0.03, "seeds"),
        (500, "residual", 0.015, "seeds"),
        (500, "samples", 0.02, "samples"),
        (500, "even", 0.02, "samples"),
        (500, "samples", 0.005, "samples"),
    ):
        design = Design(samples, 5, redrawn=False)
        found = rate_of(studies.advice_settles, trials, design, MIXES[mix], gain, remedy)
        print_row(
            f"{samples} samples, mix {mix}, gain {100 * gain:g}", remedy, f"{100 * found:.1f}"
        )


def main(trials: int) -> None:
    print_single_verdicts(trials)
    print_choices(trials)
    print_power(trials)
    print_learners(trials)
    print_hard_cases(trials)
    print_advice(trials)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)

"""The keys of a lesson file, table by table."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Options, option
from workbench_core.spec.experiment.changes import dotted

FORMAT = 2
SIDES = ("a", "b")
Answer = Literal["a", "b", "same", "different"]


class Heading(Options):
    """The top-level keys of a lesson file."""

    format: int = option(
        1,
        "The version of the lesson format. In format 1 the texts are plain. In format 2 they are "
        "Markdown, with pictures and formulas.",
        low=1,
        high=FORMAT,
    )
    title: str = option("Untitled lesson", "The title, shown on the start page and above the text.")
    text: str = option("", "A few sentences that open the first round.")
    summary: str = option("", "One sentence for the start page, which gives no answer away.")
    language: str = option(
        "", "The lesson's language, as a tag such as 'fa' or 'ru'. It sets the reading direction."
    )
    words: dict[str, str] = option({}, "The player's own words in the lesson's language.")


class Check(Options):
    """A further claim of a round, about one of its measures at the end of the race."""

    measure: str = option("val/accuracy", "The figure that the claim is about.")
    of: Literal["a", "b", "a - b", "b - a", "a / b", "b / a"] = option(
        "a", "Whose figure is meant: one arm's, or the difference or the ratio of both."
    )
    above: float | None = option(None, "The figure must be above this.")
    below: float | None = option(None, "The figure must be below this.")


class Knob(Options):
    """The one setting that a student may change after the race, to race again."""

    key: str = option("", "The experiment key, such as 'train.lr'.")
    label: str = option("", "What the student reads beside the knob.")
    values: tuple[Any, ...] = option((), "The values to choose from, in order.")
    names: tuple[str, ...] = option((), "A name for each value. By default it is the value itself.")
    arm: Literal["a", "b", "both"] = option("b", "The arm that the knob changes.")
    hint: str = option("", "A sentence that suggests what to try.")

    def setting(self, index: int) -> dict[str, Any]:
        """The dotted keys that turn the knob to one of its values."""
        return dotted({self.key: self.to_table()["values"][index]})

    def changes(self, side: int) -> bool:
        return self.arm in (SIDES[side], "both")


class RoundOptions(Options):
    """The keys of a round: its question, how that is settled, and what is shown."""

    text: str = option("", "What this round adds to the lesson's text.")
    question: str = option("Which does better?", "The question whose answer the students predict.")
    measure: str = option("val/accuracy", "The figure that settles the question.")
    wins: Literal["higher", "lower"] = option(
        "higher", "Whether the answer is the arm with the higher figure or with the lower one."
    )
    margin: float = option(
        0.02,
        "Two figures count as the same if they differ by at most this share of the larger. For "
        "'weights', it is the largest difference that counts as none.",
        low=0,
        high=1,
    )
    expect: Answer | Literal["unknown"] = option(
        "unknown",
        "The answer that the lesson claims. The player says so when this machine measures another.",
    )
    explanation: str = option("", "The text shown below the measured conclusion.")
    also: tuple[str, ...] = option((), "Further measures to report.")
    layer: str = option("", "The layer for the histograms, and for the measures of one layer.")
    show: Literal["curves", "histograms", "images"] = option(
        "curves",
        "What is shown beside the training loss: a validation curve, the layer's histograms, or "
        "the task's preview images.",
    )
    gpu: str = option(
        "", "A sentence on what only a GPU would show. It appears when the race ran on the CPU."
    )
    demonstration: str = option("", "A built-in demonstration to run in place of a race.")
    view: str = option("", "The view that shows why the race ends as it does.")
    view_options: dict[str, Any] = option({}, "The options of that view.")


class Recording(Options):
    """What a lesson keeps of a run from another machine."""

    where: str = option("", "The device that the run used.")
    when: str = option("", "The day that the run began.")
    differs: str = option("", "The keys in which the run differs from the arm.")
    figures: dict[str, float] = option({}, "The run's figure for each measure.")
    steps: tuple[float, ...] = option((), "The steps at which the training loss is kept.")
    seconds: tuple[float, ...] = option((), "The time at each of those steps.")
    losses: tuple[float, ...] = option((), "The smoothed training loss at each of those steps.")

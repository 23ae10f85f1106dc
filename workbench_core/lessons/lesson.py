"""A lesson as its file states it: a text, an experiment, and rounds that compare two arms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.lessons.measures import LAYER_MEASURES, measure
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.options import Options, as_table, option
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.changes import differences, dotted
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.earlier_runs import code_to_trust

FORMAT = 2
SIDES = ("a", "b")
Answer = Literal["a", "b", "same", "different"]
_MOST_ROUNDS = 100
_MOST_CHECKS = 32
_MOST_KNOB_VALUES = 16
_KEYS_OF_FORMAT_2 = ("summary", "language", "words", "view", "view_options")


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


@dataclass(frozen=True)
class Arm:
    """One of the two experiments that a round compares."""

    name: str
    experiment: Experiment
    recorded: Recording | None = None
    """A run of this arm from another machine, if one is attached."""


@dataclass(frozen=True)
class Round:
    """One question of a lesson, and the two arms whose race answers it."""

    options: RoundOptions
    arms: tuple[Arm, Arm]
    checks: tuple[Check, ...] = ()
    """Further claims, which must hold as the expected answer must."""
    knob: Knob | None = None

    @property
    def seed(self) -> int:
        """The seed of the first arm."""
        return self.arms[0].experiment.seed

    @property
    def measures(self) -> list[str]:
        """The names of all the measures to report. The first one settles the question."""
        checked = [check.measure for check in self.checks]
        return list(dict.fromkeys([self.options.measure, *self.options.also, *checked]))

    @property
    def timed(self) -> bool:
        return any(measure(name).timed for name in self.measures)

    @property
    def choices(self) -> dict[Answer, str]:
        """The possible answers, each with its label."""
        if self.options.measure == "weights":
            return {"same": "The same", "different": "Different"}
        return {"a": self.arms[0].name, "b": self.arms[1].name, "same": "About the same"}

    def varied(self, seed_offset: int = 0, steps: int | None = None) -> Self:
        """A copy with `seed_offset` added to both seeds, and runs of `steps` steps if given."""

        def vary(arm: Arm) -> Arm:
            values = {"seed": (arm.experiment.seed + seed_offset) % 2**31}
            if steps:
                values["train.steps"] = steps
            return replace(arm, experiment=arm.experiment.with_values(values))

        return replace(self, arms=(vary(self.arms[0]), vary(self.arms[1])))


@dataclass(frozen=True)
class Lesson:
    """A checked, immutable lesson. Get one from `load_lesson` or `Lesson.from_table`."""

    title: str
    text: str
    experiment: Experiment
    """What every arm starts from."""
    rounds: tuple[Round, ...]
    format: int = 1
    summary: str = ""
    language: str = ""
    words: Words = field(default_factory=Words)
    folder: Path | None = field(default=None, compare=False)
    """Where the pictures of its texts are."""

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Checks a parsed lesson file. Relative paths start at `folder`."""
        version = table.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"This lesson has format {version}, and this Trickbench reads up to {FORMAT}. "
                "Upgrade Trickbench to open it."
            )
        rounds = table.get("rounds")
        if not isinstance(rounds, list) or not 0 < len(rounds) <= _MOST_ROUNDS:
            raise InputError(f"A lesson needs from 1 to {_MOST_ROUNDS} [[rounds]]. Check the file.")
        heading = Heading.parse(_without(table, "experiment", "rounds"), "")
        base = Experiment.from_table(as_table(table.get("experiment", {}), "experiment"), folder)
        parsed = []
        for number, each in enumerate(rounds, 1):
            try:
                parsed.append(_parse_round(as_table(each, "rounds"), base, folder))
            except InputError as error:
                raise InputError(f"In round {number}: {error}") from None
        return cls(
            heading.title,
            heading.text,
            base,
            tuple(parsed),
            format=heading.format,
            summary=heading.summary,
            language=heading.language,
            words=Words(heading.words),
            folder=folder,
        )

    def to_table(self) -> dict[str, Any]:
        rounds = []
        for round in self.rounds:
            table = _without_unused_keys(round.options.to_table())
            if round.checks:
                table["checks"] = [check.model_dump(exclude_none=True) for check in round.checks]
            if round.knob:
                table["knob"] = round.knob.to_table()
            for side, arm in zip(SIDES, round.arms, strict=True):
                values = values_between(self.experiment, arm.experiment)
                table[side] = {"name": arm.name, "set": values}
                if arm.recorded:
                    table[side]["recorded"] = arm.recorded.to_table()
            rounds.append(table)
        heading = Heading(
            format=self.format,
            title=self.title,
            text=self.text,
            summary=self.summary,
            language=self.language,
            words=dict(self.words.own),
        )
        return {
            **_without_unused_keys(heading.to_table()),
            "experiment": self.experiment.to_table(),
            "rounds": rounds,
        }

    @property
    def experiments(self) -> list[Experiment]:
        """The lesson's own experiment, and that of every arm."""
        return [self.experiment, *(arm.experiment for each in self.rounds for arm in each.arms)]

    def python_files(self) -> list[Path]:
        """The user's code that the lesson names, which runs only once it is trusted."""
        files = [file for experiment in self.experiments for file in code_to_trust(experiment)]
        return list(dict.fromkeys(files))


def values_between(old: Experiment, new: Experiment) -> dict[str, JsonValue]:
    """The dotted keys that turn `old` into `new`, even where their tasks or models differ."""
    values = differences(old, new)
    if old.task != new.task:
        # Changing the task resets these keys, so they must be stated even where they are equal.
        table = new.to_table()
        values |= {key: table[key] for key in ("model", "models", "task_options") if key in table}
        values["data.source"] = table["data"]["source"]
    models = dict(values.pop("models", {}))
    if "model" in values:
        models["main"] = values.pop("model")
    for name, model in models.items():
        values[f"models.{name}"] = model  # Each model is replaced as a whole.
    if old.changes and not new.changes:
        values["changes"] = []
    return values


def _without(table: Mapping[str, object], *keys: str) -> dict[str, object]:
    return {key: value for key, value in table.items() if key not in keys}


def _without_unused_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A release that reads only format 1 would refuse these keys, even empty."""
    return {key: value for key, value in table.items() if value or key not in _KEYS_OF_FORMAT_2}


def _with_set(base: Experiment, table: Mapping[str, object], folder: Path | None) -> Experiment:
    """Applies the `set` table of a round or an arm."""
    return base.with_values(dotted(as_table(table.get("set", {}), "set")), folder)


def _parse_round(table: Mapping[str, object], base: Experiment, folder: Path | None) -> Round:
    if "set" in table:
        base = _with_set(base, table, folder)
    options = RoundOptions.parse(_without(table, "set", "checks", "knob", *SIDES), "")
    if options.demonstration:
        demonstration = DEMONSTRATIONS.get(options.demonstration)
        options = options.model_copy(update={"measure": demonstration.measure})
    a, b = (_parse_arm(as_table(table.get(side, {}), side), side, base, folder) for side in SIDES)
    checks = table.get("checks", [])
    if not isinstance(checks, list):
        raise InputError("'checks' must be a list of tables. Put square brackets around it.")
    if len(checks) > _MOST_CHECKS:
        raise InputError(f"A round takes at most {_MOST_CHECKS} checks. Remove some.")
    knob = Knob.parse(table["knob"], "knob") if "knob" in table else None
    round = Round(options, (a, b), tuple(Check.parse(each, "checks") for each in checks), knob)
    _check_round(round)
    return round


def _check_round(round: Round) -> None:
    options = round.options
    for name in round.measures:
        view = measure(name).view  # This refuses an unknown name.
        if view and options.view != view:
            raise InputError(f"The measure '{name}' is taken by a view. Set view = \"{view}\".")
    for check in round.checks:
        _check_claim(check, round)
    if round.knob is not None:
        _check_knob(round.knob, round)
    if options.view_options and not options.view:
        raise InputError("view_options needs a view. Name one, or remove the options.")
    if options.view:
        LESSON_VIEWS.get(options.view).options.parse(options.view_options, "view_options")
    if options.expect not in ("unknown", *round.choices):
        raise InputError(f"For this measure, expect must be one of: {', '.join(round.choices)}.")
    if options.show == "histograms" or set(round.measures) & set(LAYER_MEASURES):
        recorded = all(
            has_trait(arm.experiment.tricks, Trait.RECORDS_HISTOGRAMS) for arm in round.arms
        )
        if not options.layer or not recorded:
            raise InputError(
                "This round needs one layer's histograms. Name a layer, and switch the histograms "
                "trick on in both arms."
            )


def _check_claim(check: Check, round: Round) -> None:
    subject = f"The check of '{check.measure}'"
    if check.above is None and check.below is None:
        raise InputError(f"{subject} could never fail. Give it 'above', 'below' or both.")
    if check.above is not None and check.below is not None and check.above >= check.below:
        raise InputError(f"{subject} could never hold. Make 'above' less than 'below'.")
    if check.measure == "weights" and check.of != "a":
        raise InputError(f"{subject} is about one figure for both arms. Remove its 'of'.")
    if round.options.demonstration and check.measure != round.options.measure:
        raise InputError(
            f"{subject} needs a race. This demonstration measures only '{round.options.measure}'."
        )


def _check_knob(knob: Knob, round: Round) -> None:
    if not knob.key:
        raise InputError("The knob needs a key, such as 'train.lr'.", "knob.key")
    if not 2 <= len(knob.values) <= _MOST_KNOB_VALUES:
        raise InputError(f"The knob needs from 2 to {_MOST_KNOB_VALUES} values.", "knob.values")
    if knob.names and len(knob.names) != len(knob.values):
        raise InputError(
            f"The knob has {len(knob.values)} values and {len(knob.names)} names. Give one name "
            "for each value, or none.",
            "knob.names",
        )
    if round.options.demonstration and (knob.key != "train.lr" or not knob.changes(1)):
        raise InputError("A demonstration's knob can only change 'train.lr' of arm b.", "knob.key")
    for index, value in enumerate(knob.values):
        shown = repr(value)[:80]
        if value in knob.values[:index]:
            raise InputError(f"The knob has the value {shown} twice. Remove one.", "knob.values")
        for side, arm in enumerate(round.arms):
            if knob.changes(side):
                try:
                    _check_setting(arm.experiment, knob.setting(index))
                except InputError as error:
                    message = f"The knob cannot set {knob.key} to {shown}. {error}"
                    raise InputError(message, "knob.values") from None


def _check_setting(experiment: Experiment, values: Mapping[str, Any]) -> None:
    """Only the arms' files are trusted and packed, and only the arms' paths follow them."""
    turned = experiment.with_values(values)
    if _paths_in(values) or _paths_in(turned.to_table()) - _paths_in(experiment.to_table()):
        raise InputError("A knob cannot name a file. Make that comparison a round of its own.")


def _paths_in(tree: object) -> set[str]:
    """An experiment's table has absolute paths for the user's files, and for nothing else."""
    if isinstance(tree, Mapping):
        return _paths_in(list(tree.values()))
    if isinstance(tree, list):
        return {path for each in tree for path in _paths_in(each)}
    return {tree} if isinstance(tree, str) and Path(tree).is_absolute() else set()


def _parse_arm(
    table: Mapping[str, object], side: str, base: Experiment, folder: Path | None
) -> Arm:
    name = table.get("name", side.upper())
    if not isinstance(name, str) or _without(table, "name", "set", "recorded"):
        raise InputError(
            f"The arm '{side}' takes only the text 'name' and the tables 'set' and 'recorded'."
        )
    recorded = None
    if "recorded" in table:
        recorded = Recording.parse(table["recorded"], f"{side}.recorded")
        if not len(recorded.steps) == len(recorded.seconds) == len(recorded.losses):
            raise InputError(
                f"The lists of {side}.recorded differ in length. Attach the run again."
            )
    return Arm(name, _with_set(base, table, folder), recorded)

"""Makes a lesson of a draft, or else says which of its fields are at fault."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.lessons import markup
from workbench_core.lessons.draft import Cell, Draft, DraftArm, DraftKnob, DraftRound, Place
from workbench_core.lessons.drafting import (
    MARKDOWN_KEYS,
    PLAIN_KEYS,
    question_of,
    shared_experiment,
)
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import FORMAT, SIDES, Check, RoundOptions
from workbench_core.lessons.measures import LAYER_MEASURES, measure
from workbench_core.lessons.result import Result
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.settings import read_cell, values_of, with_settings
from workbench_core.lessons.vocabulary import check_words
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.options import OptionSpec
from workbench_core.spec.catalog.trick_queries import has_trait, trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.typed_numbers import read_number

UNTITLED = "Untitled lesson"


@dataclass(frozen=True)
class CheckedDraft:
    """What a draft amounts to."""

    lesson: Lesson | None = None
    """None while there are problems."""
    experiment: Experiment | None = None
    """The shared experiment, if that is valid."""
    rounds: Mapping[str, Round] = field(default_factory=dict)
    """The valid rounds, by their ids."""
    problems: Mapping[Place, str] = field(default_factory=dict)
    """A message for each field at fault. The place of a whole round or lesson may have one too."""
    warnings: Mapping[Place, str] = field(default_factory=dict)
    """Why a text's formula or picture cannot be shown. The lesson plays all the same."""


def check_draft(draft: Draft, folder: Path | None) -> CheckedDraft:
    """`folder` holds the draft's pictures."""
    return _Checker(draft, folder).check()


def text_setting(draft: Draft, experiment: Experiment, folder: Path | None) -> Lesson:
    """A lesson without rounds, which is enough to draw the texts of even an invalid draft."""
    return Lesson(
        draft.title.strip() or UNTITLED,
        draft.text,
        experiment,
        rounds=(),
        format=FORMAT,
        language=draft.language.strip(),
        words=Words(_own_words(draft)),
        folder=folder,
    )


def result_for(round: Round, results: list[Result]) -> Result | None:
    """The latest race of these very arms, judged by the round's present measure and margin."""
    for result in reversed(results):
        if _what_is_raced(result.round) != _what_is_raced(round):
            continue
        if round.options.measure in result.figures:
            figures = {
                name: result.figures[name] for name in round.measures if name in result.figures
            }
            checks = tuple(check for check in round.checks if check.measure in figures)
            return replace(result, round=replace(round, checks=checks), figures=figures)
    return None


def _what_is_raced(round: Round) -> tuple[object, ...]:
    experiments = [arm.experiment for arm in round.arms]
    return (*experiments, round.options.layer, round.options.demonstration)


class _Checker:
    """Checks field by field first, so that each message can stand beside its field.

    The last word is that of `Lesson.from_table`, which every student's machine will apply.
    """

    def __init__(self, draft: Draft, folder: Path | None) -> None:
        self._draft = draft
        self._folder = folder
        self._problems: dict[Place, str] = {}

    def check(self) -> CheckedDraft:
        draft = self._draft
        base = None
        with self._blaming("experiment"):
            base = shared_experiment(draft, self._folder)
        if base is None:
            return CheckedDraft(problems=self._problems)
        tables = []
        rounds = {}
        for index, round in enumerate(draft.rounds):
            problems_before = len(self._problems)
            tables.append(self._round_table(round, ("rounds", index), base))
            if len(self._problems) == problems_before:
                try:
                    rounds[round.id] = self._parse_round(tables[-1])
                except InputError as error:
                    self._problems[("rounds", index, *self._part_at_fault(tables[-1]))] = str(error)
        lesson = None
        if not self._problems:
            with self._blaming("words"):
                setting = text_setting(draft, base, self._folder)
                check_words(replace(setting, rounds=tuple(rounds.values())))
        if not self._problems:
            with self._blaming():
                lesson = Lesson.from_table(self._lesson_table(tables), self._folder)
        return CheckedDraft(lesson, base, rounds, self._problems, self._text_warnings(base))

    def _text_warnings(self, base: Experiment) -> dict[Place, str]:
        setting = text_setting(self._draft, base, self._folder)
        places: list[Place] = [("text",)]
        for index in range(len(self._draft.rounds)):
            places += [("rounds", index, key) for key in MARKDOWN_KEYS]
            places.append(("rounds", index, "knob", "hint"))
        found = {place: markup.problems(setting, self._draft.value_at(place)) for place in places}
        return {place: " ".join(problems) for place, problems in found.items() if problems}

    @contextmanager
    def _blaming(self, *place: str | int) -> Iterator[None]:
        """Notes an `InputError` as the problem of that place, and goes on after the block."""
        try:
            yield
        except InputError as error:
            self._problems.setdefault(place, str(error))

    def _lesson_table(self, rounds: list[dict[str, Any]]) -> dict[str, Any]:
        draft = self._draft
        return {
            **draft.kept,
            "format": FORMAT,
            "title": draft.title.strip() or UNTITLED,
            "summary": draft.summary,
            "language": draft.language.strip(),
            "text": draft.text,
            "words": _own_words(draft),
            "experiment": draft.experiment,
            "rounds": rounds,
        }

    def _parse_round(self, table: dict[str, Any]) -> Round:
        alone = {"format": FORMAT, "experiment": self._draft.experiment, "rounds": [table]}
        try:
            return Lesson.from_table(alone, self._folder).rounds[0]
        except InputError as error:
            raise InputError(str(error).removeprefix("In round 1: ")) from None

    def _part_at_fault(self, table: dict[str, Any]) -> Place:
        """The field without which a refused round would be valid, if there is one."""
        for place in (("knob", "values"), ("checks",)):
            with suppress(InputError):
                self._parse_round({key: value for key, value in table.items() if key != place[0]})
                return place
        return ()

    def _round_table(self, round: DraftRound, at: Place, base: Experiment) -> dict[str, Any]:
        table = {**round.kept, **{key: getattr(round, key).strip() for key in PLAIN_KEYS}}
        table |= {
            "text": round.text,
            "question": question_of(round),
            "explanation": round.explanation,
            "also": [name.strip() for (name,) in round.also if name.strip()],
        }
        arms = []
        for side in SIDES:
            arm: DraftArm = getattr(round, side)
            with self._blaming(*at, side, "settings"):
                arms.append(with_settings(base, arm.settings, self._folder))
                table[side] = _arm_table(arm, side)
        with self._blaming(*at, "measure"):
            measure(table["measure"])
        with self._blaming(*at, "also"):
            for name in table["also"]:
                measure(name)
        with self._blaming(*at, "margin"):
            table["margin"] = read_number(round.margin)
            RoundOptions.parse({"margin": table["margin"]}, "")
        with self._blaming(*at, "expect"):
            _check_expected_answer(round)
        with self._blaming(*at, "checks"):
            table["checks"] = [_check_table(*row) for row in round.checks if any(row[2:]) or row[0]]
        with self._blaming(*at, "layer"):
            _check_layer(table, arms)
        with self._blaming(*at, "view_options"):
            table["view_options"] = _view_options(round)
        if _has_knob(round.knob):
            table["knob"] = self._knob_table(round.knob, (*at, "knob"))
        return table

    def _knob_table(self, knob: DraftKnob, at: Place) -> dict[str, Any]:
        key = knob.key.strip()
        table = {**knob.kept, "key": key, "label": knob.label, "arm": knob.arm, "hint": knob.hint}
        if not key or "=" in key:
            self._problems[(*at, "key")] = "Name the key that the knob changes, such as train.lr."
            return table
        rows = [(cell, name) for cell, name in knob.values if cell != "" or name]
        with self._blaming(*at, "values"):
            if len(rows) < 2:
                raise InputError("Give the knob at least two values to choose from.")
            table["values"] = [values_of([(key, cell)])[key] for cell, _ in rows]
            if any(name for _, name in rows):
                table["names"] = [name or str(cell) for cell, name in rows]
        return table


def _own_words(draft: Draft) -> dict[str, str]:
    return {key: word for key, word in draft.words.items() if word.strip()}


def _has_knob(knob: DraftKnob) -> bool:
    return bool(knob.key or knob.label or knob.hint or any(map(any, knob.values)))


def _arm_table(arm: DraftArm, side: str) -> dict[str, Any]:
    table = {**arm.kept, "name": arm.name.strip() or side.upper(), "set": values_of(arm.settings)}
    if arm.recorded is not None:
        table["recorded"] = arm.recorded
    return table


def _check_expected_answer(round: DraftRound) -> None:
    possible = ("same", "different") if round.measure == "weights" else ("a", "b", "same")
    if round.expect not in ("unknown", *possible):
        raise InputError("This measure cannot give that answer. Choose another.")


def _check_table(name: str, of: str, above: str, below: str) -> dict[str, Any]:
    table: dict[str, Any] = {"measure": name.strip(), "of": of}
    title = measure(table["measure"]).title
    for key, typed in (("above", above), ("below", below)):
        if typed.strip():
            table[key] = read_number(typed)
    if not (above.strip() or below.strip()):
        raise InputError(f"Give the check of the {title} a limit, such as 0.75 for 75%.")
    Check.parse(table, "")
    return table


def _check_layer(table: Mapping[str, Any], arms: list[Experiment]) -> None:
    checked = [check["measure"] for check in table.get("checks", [])]
    measures = {table["measure"], *table["also"], *checked}
    if table["show"] != "histograms" and measures.isdisjoint(LAYER_MEASURES):
        return
    if not table["layer"]:
        raise InputError("This round shows or measures one layer. Name that layer.")
    if not all(has_trait(arm.tricks, Trait.RECORDS_HISTOGRAMS) for arm in arms):
        key = trick_for(Trait.RECORDS_HISTOGRAMS).key
        raise InputError(f"This needs the layer's histograms. Set {key} to true in both arms.")


def _view_options(round: DraftRound) -> dict[str, Any]:
    if not round.view:
        return {}
    options = LESSON_VIEWS.get(round.view).options
    table = {
        name: _read_option(spec, round.view_options[name])
        for name, spec in options.specs().items()
        if round.view_options.get(name, "") != ""
    }
    options.parse(table, "")
    return table


def _read_option(spec: OptionSpec, cell: Cell) -> Any:
    """A list needs no brackets, and a text that looks like a number needs no quotes."""
    if not isinstance(cell, str):
        return cell
    if spec.kind is tuple and not cell.lstrip().startswith("[") and cell not in spec.choices:
        return [read_cell(item) for item in cell.split(",") if item.strip()]
    value = read_cell(cell)
    return cell.strip() if spec.kind is str and not isinstance(value, str) else value

"""Decides what a handout says, and in which order."""

import datetime
import platform
import re
from collections.abc import Callable, Sequence
from functools import partial

from matplotlib.figure import Figure

from workbench_core.errors import InputError, first_line
from workbench_core.lessons import markup
from workbench_core.lessons.handout.charts import PAGE_INCHES, STYLE, ChartMaker
from workbench_core.lessons.handout.parts import (
    Choices,
    Group,
    Handout,
    Heading,
    Listing,
    Mark,
    PageBreak,
    Part,
    Table,
    Text,
    Tone,
)
from workbench_core.lessons.handout.setup_figure import setup_figure
from workbench_core.lessons.handout_words import HANDOUT_WORDS
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result, answer_labels
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.runner import LessonRunner
from workbench_core.lessons.setup import Setup
from workbench_core.lessons.text.parsing import parse_plain
from workbench_core.lessons.views.base import View, view_of
from workbench_core.lessons.views.curves import Curves
from workbench_core.lessons.views.drawing import final_scene, view_figure
from workbench_core.lessons.vocabulary import right_to_left
from workbench_core.lessons.words import ENGLISH
from workbench_core.spec.catalog.options import Options
from workbench_core.store.run import read_contents
from workbench_core.version import __version__

_LOW = (PAGE_INCHES, 3.2)
_HIGH = (PAGE_INCHES, 5.6)
_PAGE_OF_A_DEMONSTRATION = (7.2, 4.4)
_MARKS: dict[str, Mark] = {"-": "a", "+": "b"}
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")


class Composer:
    """Puts one lesson and its results together as a handout."""

    def __init__(self, lesson: Lesson, runner: LessonRunner, chart_kind: str) -> None:
        self._lesson = lesson
        self._words = lesson.words.with_english(HANDOUT_WORDS)
        self._runner = runner
        self._shown_setup: Setup | None = None
        self._charts = ChartMaker(chart_kind)
        self.warnings = self._charts.warnings
        """What the handout lacks, for the teacher."""

    def compose(self, results: Sequence[Sequence[Result]], answers_last: bool) -> Handout:
        """`results` has each round's results, one for each seed. The first is shown in full."""
        lesson = self._lesson
        for text in markup.texts_of(lesson):
            self.warnings += markup.problems(lesson, text)
        origins = dict.fromkeys(self._origin(each[0]) for each in _races_or_all(results))
        parts: list[Part] = [
            Heading(lesson.title, 1),
            self._plain(lesson.summary, "summary"),
            self._plain("\n".join(origins), "note"),
            self._marked_up(lesson.text),
        ]
        answers: list[Part] = [PageBreak(), Heading(self._words.say("handout_answers"), 2)]
        for index, round in enumerate(lesson.rounds):
            name = self._words.say("round", number=index + 1, count=len(lesson.rounds))
            has_name = len(lesson.rounds) > 1
            if has_name:
                parts.append(Heading(name, 2))
            parts += self._question(round, results[index][0])
            if answers_last:
                if has_name:
                    answers.append(Heading(name, 3))
                answers.append(self._marked_up(round.options.question, "question"))
                answers += self._answer(round, results[index])
            else:
                parts.append(Heading(self._words.say("result"), 3))
                parts += self._answer(round, results[index])
        if answers_last:
            parts += answers
        tag = lesson.language.replace("_", "-")
        language = tag if _LANGUAGE_TAG.fullmatch(tag) else ""
        shown = [part for part in parts if not isinstance(part, Text) or part.blocks]
        return Handout(lesson.title, language, right_to_left(lesson), shown)

    def _marked_up(self, text: str, tone: Tone = "plain") -> Text:
        return Text(markup.parse(self._lesson, text), tone)

    def _plain(self, text: str, tone: Tone = "plain") -> Text:
        return Text(parse_plain(text, self._lesson.language), tone)

    def _question(self, round: Round, result: Result) -> list[Part]:
        parts: list[Part] = [self._marked_up(round.options.text)]
        if result.frames:
            parts.append(Listing([("", line) for line in result.frames[0].code.splitlines()]))
        else:
            parts += [*self._setup(round), *self._code(round)]
        question = self._marked_up(round.options.question, "question")
        choices = Choices(list(answer_labels(round, self._words).values()))
        return [*parts, Group([question, choices], is_boxed=True)]

    def _setup(self, round: Round) -> list[Part]:
        """The networks and the data, unless the round before has shown the same."""
        setup = self._runner.setup(round)
        if setup == self._shown_setup:
            return []
        self._shown_setup = setup
        parts = []
        if setup.networks or setup.data:
            names = [arm.name for arm in round.arms]
            parts.append(self._chart(partial(setup_figure, setup, names, self._words), "network"))
        for word, problem in (
            ("no_network", setup.network_problem),
            ("no_data", setup.data_problem),
        ):
            if problem:
                self.warnings.append(ENGLISH.say(word, reason=problem))
                parts.append(self._plain(self._words.say(word, reason=problem), "note"))
        return parts

    def _code(self, round: Round) -> list[Part]:
        try:
            code = self._runner.code(round)
        except InputError as error:
            return [self._plain(self._words.say("code_missing", reason=error), "note")]
        if not code:
            return [self._plain(self._words.say("code_same"))]
        first, second = (arm.name for arm in round.arms)
        legend = self._words.say("code_differs", first=first, second=second)
        # Runs of spaces would collapse, and the legend would then read as a sum.
        caption = self._plain(legend.replace("  ", "\N{EM SPACE}"))
        lines = [(_MARKS.get(line[:1], ""), line) for line in code.splitlines()]
        return [Group([caption, Listing(lines)])]

    def _answer(self, round: Round, results: Sequence[Result]) -> list[Part]:
        words = self._words
        result = results[0]
        notes = [*result.problems(words), *result.describe_failed_checks(words)]
        steps = result.round.arms[0].experiment.train.steps
        if result.paths and steps != round.arms[0].experiment.train.steps:
            notes.append(words.say("handout_shortened", steps=steps))
        measured = Group(
            [
                self._plain(result.headline(words), "headline"),
                self._figures(result),
                self._plain("\n".join(notes)),
            ]
        )
        parts: list[Part] = [*self._pages(result), measured]
        if len(results) > 1:
            parts.append(self._seeds(results))
        if not result.frames:
            parts += self._race_charts(result)
        parts += [
            self._plain(result.disagreement(words)),
            self._marked_up(round.options.explanation),
        ]
        parts += [self._plain(line, "note") for line in result.footnotes(words)]
        if round.knob and round.knob.hint:
            hint: list[Part] = [
                self._plain(words.say("knob"), "question"),
                self._marked_up(round.knob.hint),
            ]
            parts.append(Group(hint, is_boxed=True))
        return parts

    def _figures(self, result: Result) -> Table:
        rows = [
            [result.title_of(name, self._words), *result.formatted(name, self._words)]
            for name in result.figures
        ]
        return Table(["", *(arm.name for arm in result.round.arms)], rows)

    def _seeds(self, results: Sequence[Result]) -> Table:
        words = self._words
        round = results[0].round
        name = round.options.measure
        title = words.say("handout_seeds", measure=results[0].title_of(name, words))
        rows = [
            [words.say("handout_seed", seed=each.round.seed), *each.formatted(name, words)]
            for each in results
        ]
        return Table([title, *(arm.name for arm in round.arms)], rows)

    def _race_charts(self, result: Result) -> list[Part]:
        view = view_of(result.round)
        parts = []
        if not isinstance(view, Curves):
            parts.append(self._view(Curves(Options()), result, _LOW, "curves"))
        if view:
            is_high = view.stands_alone and not isinstance(view, Curves)
            parts.append(self._view(view, result, _HIGH if is_high else _LOW, "figure"))
        return parts

    def _pages(self, result: Result) -> list[Part]:
        """A demonstration's pages. The view is drawn again only where its numbers have changed."""
        view = view_of(result.round)
        pages: list[Part] = []
        drawn: dict[str, list[float]] = {}
        for index, frame in enumerate(result.frames):
            code = frame.code.splitlines()
            page: list[Part] = [
                Heading(f"{index + 1}. {frame.title}", 4),
                self._plain(frame.text),
                Listing([("", code[number]) for number in frame.marked]),
            ]
            if frame.output:
                page.append(Listing([("", line) for line in frame.output.splitlines()], True))
            is_last = index == len(result.frames) - 1
            if view and (frame.values != drawn or (is_last and not drawn)):
                page.append(self._view(view, result, _PAGE_OF_A_DEMONSTRATION, "figure", index))
                drawn = frame.values
            pages.append(Group(page))
        return pages

    def _view(
        self, view: View, result: Result, size: tuple[float, float], word: str, frame: int = -1
    ) -> Part:
        scene = final_scene(result, STYLE, self._lesson.words, frame_index=frame)
        return self._chart(partial(view_figure, view, scene, size), word)

    def _chart(self, make: Callable[[], Figure], word: str) -> Part:
        try:
            return self._charts.chart(make, self._words.say(word))
        except Exception as error:  # The races took minutes, so one figure must not cost the rest.
            self.warnings.append(f"A figure could not be drawn. {first_line(error)}")
            return self._plain(self._words.say("figure_failed", reason=first_line(error)), "note")

    def _origin(self, result: Result) -> str:
        date = datetime.date.today()
        machine = f"{platform.system()} {platform.machine()}"
        if result.paths:
            date = datetime.date.fromtimestamp(result.paths[0].stat().st_mtime)
            environment = read_contents(result.paths[0]).facts["environment"]
            machine = f"{environment['device_name']} (PyTorch {environment['torch']})"
        return self._words.say("handout_origin", date=date, version=__version__, machine=machine)


def _races_or_all(results: Sequence[Sequence[Result]]) -> Sequence[Sequence[Result]]:
    """A race's run names its machine in full, which a demonstration cannot."""
    return [each for each in results if each[0].paths] or results

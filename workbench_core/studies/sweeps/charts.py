"""Where a sweep's settings lie on its axes. The window and the saved figure both draw this."""

import re
from dataclasses import dataclass
from functools import cached_property

from workbench_core.studies.sweeps.axes import Axis, score_axis, setting_axis
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.settings import seed_of
from workbench_core.studies.sweeps.wording import score_title

_FAILED_BEYOND = 0.14
_LONGEST_TITLE_LINE = 12


@dataclass(frozen=True)
class Mark:
    """A setting in the charts. Every place is on an axis that runs from 0 to 1."""

    row: int
    """Its index in `Explanation.settings`."""
    places: list[float]
    """Its place on the axis of each key."""
    mean: float | None
    seeds: list[float]
    """The place of each seed's own score, if there are several."""
    has_failed: bool
    """Whether any of its runs failed."""


@dataclass(frozen=True)
class Charts:
    """The content of the plots of score against each key, and of the parallel coordinates."""

    axes: list[Axis]
    score: Axis
    marks: list[Mark]
    """Worst first, so that the best are drawn on top. Settings that still wait have none."""
    winner: int | None
    """The winner's row."""
    higher_is_better: bool

    @property
    def failed_at(self) -> float:
        """Failed runs are drawn beyond the worst score, at a tick of their own."""
        return -_FAILED_BEYOND if self.higher_is_better else 1 + _FAILED_BEYOND

    @cached_property
    def score_ticks(self) -> list[tuple[float, str]]:
        if any(mark.has_failed for mark in self.marks):
            return [(self.failed_at, "failed"), *self.score.ticks]
        return self.score.ticks

    @cached_property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest place on the axis of scores."""
        places = [0, 1, *(place for place, _ in self.score_ticks)]
        return min(places), max(places)

    def height_of(self, mark: Mark) -> float:
        """Where its line ends on the axis of scores."""
        return self.failed_at if mark.mean is None else mark.mean

    def opacity_of(self, mark: Mark) -> float:
        """The better a setting is, the stronger its line."""
        if mark.row == self.winner:
            return 1
        if mark.mean is None:
            return 0.45
        merit = mark.mean if self.higher_is_better else 1 - mark.mean
        return min(0.2 + 0.8 * merit**2, 1)


def title_lines(title: str) -> list[str]:
    """An upright axis has little room, so a long title breaks after its first dot or comma."""
    if len(title) <= _LONGEST_TITLE_LINE:
        return [title]
    return re.split(r"(?<=[.,]) ?", title, maxsplit=1)


def lay_out(sweep: Explanation) -> Charts:
    scores = [job.score.value for job in sweep.jobs if job.score]
    score = score_axis(score_title(sweep), scores, as_percent=sweep.metric.endswith("accuracy"))
    keys = sweep.plan.varied_keys
    if not keys:
        return _lay_out_seeds(sweep, score)
    space = sweep.plan.grid | sweep.jobs[0].search
    axes = [setting_axis(key, space[key]) for key in keys]
    marks = []
    for row, setting in enumerate(sweep.settings):
        mean = setting.mean
        if mean is None and not setting.errors:
            continue
        seeds = [score.place(each.value) for each in setting.scores.values()]
        mark = Mark(
            row=row,
            places=[axis.place(setting.values[axis.title]) for axis in axes],
            mean=None if mean is None else score.place(mean),
            seeds=seeds if len(seeds) > 1 else [],
            has_failed=bool(setting.errors),
        )
        marks.append(mark)
    return Charts(axes, score, marks[::-1], 0 if sweep.winner else None, sweep.higher_is_better)


def _lay_out_seeds(sweep: Explanation, score: Axis) -> Charts:
    """A sweep over seeds alone has one setting, so each of its runs gets a mark instead."""
    axis = setting_axis("seed", [seed_of(job) for job in sweep.jobs])
    marks = []
    for job in sweep.jobs:
        if job.score or job.outcome == "failed":
            mean = score.place(job.score.value) if job.score else None
            marks.append(Mark(0, [axis.place(seed_of(job))], mean, [], job.score is None))
    return Charts([axis], score, marks, None, sweep.higher_is_better)

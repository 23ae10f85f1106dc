"""What tricks write into a run file: their evidence, and their entries in the Reports panel."""

from collections.abc import Mapping

from pydantic import JsonValue
from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads only this one.

Evidence = dict[str, JsonValue]
"""Measurements that show a trick's effect. A user's own trick may add any names it likes.

The key `reason` holds a sentence that says why the trick had no effect.
"""


class TrickStatus(TypedDict):
    """What came of one trick in a run. The run's `tricks` fact holds one for each trick."""

    requested: bool
    effective: bool
    evidence: Evidence


TrickStatuses = Mapping[str, TrickStatus]


class ReportCurve(TypedDict):
    """A curve that is not over steps, with an optional vertical line at `mark`."""

    x: list[float]
    y: list[float]
    mark: float | None


class ReportFile(TypedDict):
    """A file that the user can save. Its bytes are in a table of the run."""

    table: str
    name: str


class ReportContent(TypedDict, total=False):
    """The parts that a report may have."""

    columns: list[str]
    rows: list[list[str | float]]
    text: str
    axes: list[str]
    """The titles of the horizontal and the vertical axis."""
    curve: ReportCurve
    series: list[str]
    """The names of tables to plot over steps."""
    file: ReportFile


class TrickReport(ReportContent):
    """An entry in the Reports panel. The run stores it as the fact `report_TRICK`."""

    title: str
    caption: str

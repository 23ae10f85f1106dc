"""Puts the result of a data check into words, the same way for the window and the command line."""

from collections.abc import Sequence

from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.data import AuditReport, ImageSizes
from workbench_core.spec.protocol.reading import ColumnReading, Reading

_MOST_CHANNELS_SHOWN = 8
_MOST_COPIES_SHOWN = 5


def describe_reading(reading: Reading) -> list[str]:
    """The lines that state the layout, the task that the data looks like, and the notes."""
    lines = [f"Layout: {layout}." for layout in dict.fromkeys(reading.layouts)]
    lines.append(f"Looks like: {TASKS.get(reading.task).title}.")
    return lines + reading.notes


def describe_role(column: ColumnReading) -> str:
    """Such as "feature (words)"."""
    return f"{column.role} ({column.holds})" if column.holds else column.role


def describe_ignored(reading: Reading) -> list[str]:
    """A line for each part of the source that is not used."""
    return [f"{each.what}: {each.reason}" for each in reading.ignored]


def conclusion(report: AuditReport) -> str:
    """Says that there are no problems only if nothing was doubtful, unreadable or leaked."""
    found = []
    for count, noun in ((len(report.warnings), "warning"), (len(report.problems), "problem")):
        if count:
            found.append(counted(count, noun))
    if found:
        return f"Found {' and '.join(found)}."
    return "No problems found."


def describe_audit(report: AuditReport) -> list[str]:
    """The summary lines of a data check."""
    usable = f"{report.samples:,} usable samples"
    if len(report.classes) == 1:
        usable += " in 1 class"
    elif report.classes:
        usable += f" in {len(report.classes):,} classes"
    lines = [f"{usable}; {report.unreadable:,} left out."]
    if report.sizes is not None:
        lines.append(_describe_sizes(report.sizes))
    if report.mean:
        lines.append(f"Mean in training: {_first_channels(report.mean)}")
        lines.append(f"Standard deviation in training: {_first_channels(report.std)}")
    return lines


def describe_problems(report: AuditReport) -> list[str]:
    """A line for each problem, and for each leak that the problems do not already name."""
    lines = [f"{problem.path}: {problem.reason}" for problem in report.problems]
    named = {problem.path for problem in report.problems}
    for copies in report.leaks:
        if not any(copy.path in named for copy in copies):
            shown = [f"{copy.path} ({copy.split})" for copy in copies[:_MOST_COPIES_SHOWN]]
            lines.append(" = ".join(shown))
    return lines


def _describe_sizes(sizes: ImageSizes) -> str:
    if sizes.distinct == 1:
        return f"All are {_size(sizes.commonest)} (width x height)."
    span = f"{_size(sizes.smallest)} to {_size(sizes.largest)}"
    return f"Sizes from {span}, mostly {_size(sizes.commonest)} (width x height)."


def _size(size: tuple[int, int]) -> str:
    width, height = size
    return f"{width}x{height}"


def _first_channels(values: Sequence[float]) -> str:
    shown = [f"{value:.3g}" for value in values[:_MOST_CHANNELS_SHOWN]]
    if len(values) > _MOST_CHANNELS_SHOWN:
        shown.append("...")
    return ", ".join(shown)

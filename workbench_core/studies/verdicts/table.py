"""The raw figures of verdicts, for "Details" and for export."""

from collections.abc import Sequence

from workbench_core.spec.protocol.verdicts import AblationRow, EqualTime, Finding, Verdict

Cell = str | float | None


def verdict_table(rows: Sequence[AblationRow]) -> list[list[Cell]]:
    """The first row is the header. Speed and memory get columns only if a row has them."""
    is_timed = any(isinstance(row, Verdict) and row.speed.old for row in rows)
    header: list[Cell] = ["tried"]
    for part in ("speed", "memory", "quality") if is_timed else ("quality",):
        header += _finding_header(part)
    header += ["old score", "new score"]
    has_target = any(_time_to_target(row) for row in rows)
    if has_target:
        header += _finding_header("time to target")
    has_equal_time = any(_equal_time(row) for row in rows)
    if has_equal_time:
        header += ["old steps", "new steps", "old seconds", "new seconds"]
    table = [header]
    for row in rows:
        cells: list[Cell] = [row.tried]
        for finding in (row.speed, row.memory, row.quality) if is_timed else (row.quality,):
            cells += _finding_cells(finding)
        for score in (row.quality.old_score, row.quality.new_score):
            cells.append(score.estimate if score else None)
        if has_target:
            cells += _finding_cells(_time_to_target(row))
        if has_equal_time:
            cells += _equal_time_cells(_equal_time(row))
        table.append(cells)
    return table


def _finding_header(part: str) -> list[Cell]:
    return [part, f"{part} low", f"{part} high", f"{part} verdict"]


def _finding_cells(finding: Finding | None) -> list[Cell]:
    if finding is None:
        return [None, None, None, "unclear"]
    return [finding.estimate, finding.low, finding.high, finding.verdict]


def _equal_time_cells(times: EqualTime | None) -> list[Cell]:
    if times is None:
        return [None, None, None, None]
    return [times.old_steps, times.new_steps, times.old_seconds, times.new_seconds]


def _equal_time(row: AblationRow) -> EqualTime | None:
    return row.equal_time if isinstance(row, Verdict) else None


def _time_to_target(row: AblationRow) -> Finding | None:
    return row.time_to_target if isinstance(row, Verdict) else None

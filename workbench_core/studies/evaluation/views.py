"""The views of an evaluation that can be saved, and the table of each."""

from collections.abc import Sequence

from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol.curves import Curves
from workbench_core.spec.protocol.inference import Breakdown, ClassEvaluation, Evaluation
from workbench_core.studies.evaluation.curve_kinds import (
    CURVE_KINDS,
    curve_scores_table,
    points_table,
)
from workbench_core.studies.evaluation.wording import (
    breakdown_numbers,
    breakdown_of,
    score_table,
    worst_table,
)

VIEWS = ("classes", "confusion", "curves", *CURVE_KINDS, "scatter", "worst")


def check_view(view: str | None) -> None:
    if view is not None and view not in VIEWS:
        raise InputError(f"An evaluation has no view '{view}'. {suggest(view, VIEWS)}")


def views_of(scores: Evaluation) -> list[str]:
    """The views that this evaluation has. The first is the figure that is saved by default."""
    views = []
    if isinstance(scores, ClassEvaluation):
        if scores.confusion is not None:
            views.append("confusion")
    elif scores.scatter is not None:
        views.append("scatter")
    if scores.curves is not None:
        views += ["curves", *CURVE_KINDS]
    if breakdown_of(scores) is not None:
        views.append("classes")
    return [*views, "worst"]


def require_view(scores: Evaluation, view: str) -> None:
    check_view(view)
    if view not in views_of(scores):
        known = ", ".join(views_of(scores))
        raise InputError(f"This evaluation has no view '{view}'. Choose from: {known}.")


def view_table(scores: Evaluation, view: str | None = None) -> list[Sequence[object]]:
    """A header, and then the rows. Without a view, it has the scores with their intervals."""
    if view is None:
        return score_table(scores)
    require_view(scores, view)
    if view == "worst":
        return worst_table(scores)
    if view == "classes":
        return breakdown_numbers(required_breakdown(scores))
    if view == "curves":
        return curve_scores_table(required_curves(scores))
    if view in CURVE_KINDS:
        return points_table(required_curves(scores), CURVE_KINDS[view])
    if isinstance(scores, ClassEvaluation):
        names = [each.name for each in scores.classes]
        rows = zip(names, scores.confusion or [], strict=True)
        return [["Label", *names], *([name, *counts] for name, counts in rows)]
    assert scores.scatter is not None
    return [("True", "Predicted"), *zip(scores.scatter.true, scores.scatter.predicted, strict=True)]


def required_curves(scores: Evaluation) -> Curves:
    """The curves of an evaluation that `require_view` has found to have some."""
    assert scores.curves is not None
    return scores.curves


def required_breakdown(scores: Evaluation) -> Breakdown:
    breakdown = breakdown_of(scores)
    assert breakdown is not None
    return breakdown

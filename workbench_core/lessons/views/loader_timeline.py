"""When each batch was read, waited for and trained on, in the training process and its workers."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import (
    dressed_axes,
    legend_below,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.step_traces import LoaderTimeline, LoaderTimelineRequest, Span

_READING = "#cc79a7"
_TRAINING = "#009e73"
_MOST_NAMED_WORKERS = 4
_WORKERS_HEIGHT = 3
"""Many workers share this height, in units of the training process's lane."""


def batch_reads(timeline: LoaderTimeline) -> dict[int, list[Span]]:
    """For each worker, the time from its first read for a batch to the end of its last one."""
    spans: dict[tuple[int, int], Span] = {}
    for read in timeline.reads:
        known = spans.get((read.worker, read.batch), read)
        start, end = min(known.start, read.start), max(known.end, read.end)
        spans[read.worker, read.batch] = Span(start=start, end=end)
    by_worker: dict[int, list[Span]] = {}
    for (worker, _), span in spans.items():
        by_worker.setdefault(worker, []).append(span)
    return by_worker


class LoaderTimelineView(View):
    """A lane for each process, on a time axis that both arms share."""

    words: ClassVar[Mapping[str, str]] = {
        "loader_timeline_title": "{arm}: the model trains {share} of the time",
        "loader_timeline_axis": "Seconds, in a repeat of the first epochs",
        "loader_timeline_main": "Training\nprocess",
        "loader_timeline_worker": "Worker {number}",
        "loader_timeline_workers": "Workers\n1 to {count}",
        "loader_timeline_reading": "Reading a batch",
        "loader_timeline_training": "Training on a batch",
        "loader_timeline_waiting": "Waiting",
    }
    stands_alone = True

    def request(self, round: Round, experiment: Experiment, run: Path) -> LoaderTimelineRequest:
        return LoaderTimelineRequest(experiment)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies: dict[int, LoaderTimeline] = replies_by_side(scene)
        heights = [1.5 + min(reply.workers, _WORKERS_HEIGHT) for reply in replies.values()]
        all_axes = dressed_axes(
            figure, scene, nrows=len(replies), sharex=True, height_ratios=heights
        )
        longest = max(reply.steps[-1].end for reply in replies.values())
        for axes, (side, reply) in zip(all_axes, replies.items(), strict=True):
            arm = scene.arms[side]
            share = sum(step.end - step.start for step in reply.steps) / reply.steps[-1].end
            title = said(scene, "loader_timeline_title", arm=arm.name, share=f"{share:.0%}")
            set_title(axes, scene, title, arm.colour)
            _draw_lanes(axes, scene, reply)
            _mark_epochs(axes, scene, reply)
            axes.set_xlim(0, 1.01 * longest)
        all_axes[-1].set_xlabel(said(scene, "loader_timeline_axis"))
        colours = {"reading": _READING, "training": _TRAINING, "waiting": scene.style.line}
        named = {
            said(scene, f"loader_timeline_{key}"): Patch(color=colour)
            for key, colour in colours.items()
        }
        legend_below(figure, scene, named)


def _draw_lanes(axes: Axes, scene: Scene, timeline: LoaderTimeline) -> None:
    def draw(spans: list[Span], top: float, height: float, colour: str, edge: float = 0) -> None:
        axes.broken_barh(
            [(span.start, span.end - span.start) for span in spans],
            (top + 0.08 * height, 0.84 * height),
            facecolors=colour,
            edgecolor=scene.style.background,
            linewidth=edge,
        )

    reads = batch_reads(timeline)
    draw([Span(start=0, end=timeline.steps[-1].end)], 0, 1, scene.style.line)
    draw(reads.pop(0, []), 0, 1, _READING)
    draw(timeline.steps, 0, 1, _TRAINING)
    count = timeline.workers
    height = min(1, _WORKERS_HEIGHT / max(count, 1))
    is_named = count <= _MOST_NAMED_WORKERS
    for worker, spans in reads.items():
        draw(spans, 1 + (worker - 1) * height, height, _READING, edge=0.8 if is_named else 0)
    names = {0.5: said(scene, "loader_timeline_main")}
    if is_named:
        for index in range(count):
            name = said(scene, "loader_timeline_worker", number=index + 1)
            names[1 + (index + 0.5) * height] = name
    else:
        names[1 + _WORKERS_HEIGHT / 2] = said(scene, "loader_timeline_workers", count=count)
    axes.set_yticks(list(names), list(names.values()))
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(1 + count * height, -0.5)


def _mark_epochs(axes: Axes, scene: Scene, timeline: LoaderTimeline) -> None:
    style = scene.style
    for number, start in enumerate(timeline.epoch_starts, 1):
        axes.axvline(start, color=style.text, linewidth=0.9, linestyle=":")
        axes.annotate(
            f"{said(scene, 'epoch')} {number}",
            (start, 0.05),
            (3, 1),
            textcoords="offset points",
            va="bottom",
            color=style.text,
            size=style.small_size,
        )

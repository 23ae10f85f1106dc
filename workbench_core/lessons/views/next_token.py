"""Where a language model looks before it guesses a token, and what it then guesses."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import FigureBase

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.text.tokens import visible_token
from workbench_core.lessons.views.arms import (
    dressed_axes,
    replies_by_side,
    said,
    set_title,
)
from workbench_core.lessons.views.base import Scene, View
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.next_token import NextToken, NextTokenRequest
from workbench_core.studies.figures.style import shortened

_MOST_TOKENS = 24
_LONGEST_TOKEN = 10
_END_OF_AXIS = 1.3
"""The axis of probabilities goes past 1, to leave room for the bars' labels."""


class NextTokenView(View):
    """A row for each arm: its attention over the text, and its likeliest next tokens."""

    words: ClassVar[Mapping[str, str]] = {
        "next_token_attention": "Where the last token looks ({arm})",
        "next_token_head": "Head",
        "next_token_none": "It has no attention.",
        "next_token_guesses": "Its guesses",
        "next_token_answer": "The true next token is “{token}”.",
    }
    stands_alone = True

    def request(self, round: Round, experiment: Experiment, run: Path) -> NextTokenRequest:
        return NextTokenRequest(run, self.options.text)

    def draw(self, figure: FigureBase, scene: Scene) -> None:
        replies = replies_by_side(scene)
        grid = dressed_axes(figure, scene, nrows=len(replies), ncols=2, width_ratios=(5, 2))
        for (side, reply), left, right in zip(replies.items(), grid[::2], grid[1::2], strict=True):
            _draw_attention(left, scene, side, reply)
            _draw_guesses(right, scene, side, reply)
        answer = next(iter(replies.values())).answer
        figure.supxlabel(
            said(scene, "next_token_answer", token=_bare(answer)),
            color=scene.style.text,
            fontsize=scene.style.font_size,
        )


def _draw_attention(axes: Axes, scene: Scene, side: int, reply: NextToken) -> None:
    colour, style = scene.arms[side].colour, scene.style
    set_title(axes, scene, said(scene, "next_token_attention", arm=scene.arms[side].name), colour)
    tokens = reply.tokens[-_MOST_TOKENS:]
    axes.set_xticks(range(len(tokens)), map(_label, tokens), rotation=90)
    axes.set_xlim(-0.5, len(tokens) - 0.5)
    axes.get_xticklabels()[-1].set(color=colour, fontweight="bold")
    if reply.attention is not None:
        weights = np.array(reply.attention)[:, -_MOST_TOKENS:]
        shades = LinearSegmentedColormap.from_list("attention", [style.background, colour])
        axes.imshow(weights, cmap=shades, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.set_yticks(range(len(weights)), map(str, range(1, len(weights) + 1)))
        axes.set_ylabel(said(scene, "next_token_head"))
        for head, place in enumerate(weights.argmax(axis=1).tolist()):
            share = f"{weights[head, place]:.0%}"
            axes.text(
                place,
                head,
                share,
                ha="center",
                va="center",
                color=style.text,
                size=0.7 * style.font_size,
            )
        return
    axes.set_yticks([])
    axes.text(
        0.5,
        0.5,
        said(scene, "next_token_none"),
        transform=axes.transAxes,
        ha="center",
        color=style.muted,
        fontsize=style.font_size,
    )


def _draw_guesses(axes: Axes, scene: Scene, side: int, reply: NextToken) -> None:
    style = scene.style
    set_title(axes, scene, said(scene, "next_token_guesses"))
    tokens, probabilities = zip(*reply.likeliest, strict=True)
    colours = [scene.arms[side].colour if each == reply.answer else style.line for each in tokens]
    bars = axes.barh(range(len(tokens)), probabilities, color=colours)
    labels = [f"{each:.0%}" for each in probabilities]
    axes.bar_label(bars, labels, padding=3, color=style.text, fontsize=style.small_size)
    axes.set_yticks(range(len(tokens)), map(_label, tokens))
    axes.set(xlim=(0, _END_OF_AXIS), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.invert_yaxis()


def _bare(token: str) -> str:
    """A token without the space before it. One that is only white space gets a symbol."""
    return visible_token(token.strip() or token)


def _label(token: str) -> str:
    return shortened(_bare(token), _LONGEST_TOKEN)

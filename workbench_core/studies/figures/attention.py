"""The figure of an attention head's weights."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from workbench_core.studies.figures.style import PAPER, dress, new_figure, shortened

_INCHES_PER_TOKEN = 0.13
_INCHES_PER_CHARACTER = 0.065
_LONGEST_LABEL = 16


def attention_figure(tokens: Sequence[str], weights: np.ndarray, title: str) -> Figure:
    """`weights` has a row for each token that looks, and a column for each that it looks at."""
    labels = [shortened(token, _LONGEST_LABEL) for token in tokens]
    longest = min(max(map(len, tokens)), _LONGEST_LABEL)
    side = max(_INCHES_PER_TOKEN * len(tokens), 2.4) + _INCHES_PER_CHARACTER * longest + 0.5
    figure = new_figure((side + 0.6, side + 0.2), PAPER)
    axes = figure.subplots()
    dress(axes, PAPER)
    # Most weights are small, and a linear scale would leave them all white.
    image = axes.imshow(weights, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    axes.set(xlabel="Token looked at", ylabel="Token that looks")
    axes.set_xticks(range(len(labels)), labels, rotation=90 if longest > 1 else 0)
    axes.set_yticks(range(len(labels)), labels)
    figure.suptitle(title, fontsize=PAPER.font_size)
    bar = figure.colorbar(image, shrink=min(2.2 / side, 1), fraction=0.3 / side, pad=0.1 / side)
    bar.set_ticks([0, 0.05, 0.2, 0.5, 1])
    bar.ax.tick_params(labelsize=PAPER.small_size)
    bar.set_label("Attention weight", fontsize=PAPER.font_size)
    return figure

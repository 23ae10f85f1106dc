"""The decision boundaries of the smaller networks that dropout trains, around the whole one's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.arms import said
from workbench_core.lessons.views.base import Scene
from workbench_core.lessons.views.boundary import BoundaryView
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.planes import ThinnedNetworks, ThinnedNetworksRequest
from workbench_core.store.boundary import Boundary
from workbench_core.studies.boundary_picture import outlines

_OPACITY = 0.5


class ThinnedNetworksView(BoundaryView):
    """While the race runs it is the view `boundary`. The thin lines are added at its end."""

    words: ClassVar[Mapping[str, str]] = {
        **BoundaryView.words,
        "thinned_networks_whole": "All units on",
        "thinned_networks_thinned": "Some units off",
    }

    def request(self, round: Round, experiment: Experiment, run: Path) -> ThinnedNetworksRequest:
        return ThinnedNetworksRequest(run)

    def draw_arm(self, axes: Axes, scene: Scene, side: int, boundary: Boundary) -> None:
        super().draw_arm(axes, scene, side, boundary)
        reply: ThinnedNetworks | None = scene.arms[side].reply
        if reply is None:
            return
        for prediction, confidence in zip(reply.prediction, reply.confidence, strict=True):
            thinned = replace(
                boundary, prediction=np.array(prediction), confidence=np.array(confidence)
            )
            axes.plot(*outlines(thinned).T, color=scene.style.text, linewidth=0.6, alpha=_OPACITY)

    def further_entries(self, scene: Scene) -> dict[str, Artist]:
        colour = scene.style.text
        return {
            said(scene, "thinned_networks_whole"): Line2D([], [], color=colour, linewidth=1.8),
            said(scene, "thinned_networks_thinned"): Line2D(
                [], [], color=colour, linewidth=0.6, alpha=_OPACITY
            ),
        }

"""The views of decision boundaries, of dropout, of leaks and of augmentation."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.support.lessons import lesson_with
from tests.support.planes import on_moons
from workbench_core import InputError
from workbench_core.backend.service.dispatch import handle
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.boundary import weight_sizes
from workbench_core.lessons.views.drawing import live_scene, view_figure
from workbench_core.lessons.views.neighbours import nearest_training_points
from workbench_core.lessons.views.repeated_images import most_seen_images
from workbench_core.spec.protocol.planes import ThinnedNetworksRequest
from workbench_core.store.boundary import Boundary, Plane, latest_boundary
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.studies.boundary_picture import outlines
from workbench_core.studies.figures.style import PAPER


def drawn(run, view, reply=None, **options):
    """The second arm has no records, as if it had failed."""
    lesson = lesson_with(run.experiment, view=view, view_options=options)
    (round,) = lesson.rounds
    runs = [read_contents(run.path), RunContents()]
    scene = live_scene(round, runs, PAPER, lesson.words, replies=(reply, None))
    return view_figure(view_of(round), scene, (7.5, 5.8))


def test_the_outline_of_a_known_classifier_is_its_circle():
    plane = Plane(["x", "y"], [-1, -2], [3, 2], [0, 0])
    distance = np.linalg.norm(plane.grid(40) - (1, 0.5), axis=1).reshape(40, 40)
    inside = 1 / (1 + np.exp(8 * (distance - 1.2)))
    prediction, confidence = (inside > 0.5).astype(int), np.maximum(inside, 1 - inside)
    line = outlines(Boundary(1, plane, ["out", "in"], prediction, confidence, None, None))[:-1]
    assert len(line) > 50
    np.testing.assert_allclose(np.linalg.norm(line - (1, 0.5), axis=1), 1.2, atol=0.003)


def test_the_views_draw_the_runs_own_numbers(fit):
    run = fit({"tricks.histograms": True, "train.score_test": True}, on_moons())
    contents = read_contents(run.path)
    boundary = latest_boundary(contents)

    first = list_checkpoints(run.path)[0].read()["models"]["main"]
    parameters = [first[key].ravel() for key in first if key.endswith(("weight", "bias"))]
    size = np.linalg.norm(np.concatenate(parameters))
    assert weight_sizes(contents)[1][0] == pytest.approx(size, rel=1e-5)
    assert drawn(run, "boundary", below="weights").axes[2].lines[0].get_ydata()[0] > 0

    training, validation = boundary.training.positions, boundary.validation.positions
    spread = training.std(axis=0)
    distances, nearest = KDTree(training / spread).query(validation / spread)
    np.testing.assert_allclose(nearest_training_points(boundary), (nearest, distances), atol=1e-5)
    bars = [bar.get_width() for bar in drawn(run, "neighbours").axes[2].patches]
    assert bars == pytest.approx([100 * run.metrics[f"{x}/accuracy"] for x in ("val", "test")])

    reply = handle(ThinnedNetworksRequest(run.path, draws=5))
    thinned = np.array(reply.prediction)
    assert len(np.unique(thinned, axis=0)) == 5
    assert ((thinned.mean(axis=0) > 0.5) == boundary.prediction).mean() > 0.9
    # One mask for all cells gives a line. A mask for each cell would give speckles.
    assert (np.diff(thinned, axis=1) != 0).mean() < 0.03
    assert len(drawn(run, "thinned_networks", reply).axes[0].lines) == 1 + 5
    with pytest.raises(InputError, match="trains on images"):
        drawn(run, "repeated_images")


def test_images_repeat_exactly_unless_augmented_and_have_no_boundary(fit):
    settings = {"model.source": "mlp", "data.share": 0.1, "train.steps": 20}
    plain, augmented = fit(settings), fit(settings | {"data.augment": ["shift"]})
    for run, is_repeated in ((plain, True), (augmented, False)):
        visits = most_seen_images(read_contents(run.path))
        assert [len(each) for each in visits] == [3, 3, 3]
        assert all((each == each[0]).all() for each in visits) == is_repeated
    assert drawn(plain, "repeated_images").axes[0].images
    with pytest.raises(InputError, match="exactly two numeric features"):
        drawn(plain, "boundary")

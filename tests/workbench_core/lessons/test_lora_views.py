"""The two views of the lesson on LoRA show what the runs' own files hold."""

import numpy as np
import pytest

from workbench_core.backend.demonstrations.learned_change import learned_change
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.views.drawing import live_scene, view_figure
from workbench_core.lessons.views.learned_change import trained_numbers
from workbench_core.lessons.views.memory_parts import bytes_by_part
from workbench_core.lessons.words import ENGLISH
from workbench_core.store.run import read_contents
from workbench_core.studies.figures.style import PAPER


@pytest.mark.slow
def test_the_change_is_the_adapters_product_and_only_trained_weights_have_gradients(fit):
    from safetensors.numpy import load_file

    rounds = load_lesson("lora").rounds
    full, lora = (fit({"train.steps": 2}, arm.experiment) for arm in rounds[1].arms)
    replies = whole, adapted = [learned_change(run.experiment, run.path) for run in (full, lora)]
    first = load_file(full.experiment.models["main"].weights)["conv4.weight"]
    moved = (full.weights()["conv4.weight"] - first).reshape(64, -1)
    np.testing.assert_allclose(whole.change, moved, atol=1e-7)
    np.testing.assert_allclose(adapted.change, np.dot(adapted.up, adapted.down), atol=1e-7)
    assert np.any(adapted.change)
    assert [trained_numbers(reply) for reply in replies] == [64 * 432, 4 * (64 + 432)]

    runs = [read_contents(run.path) for run in (full, lora)]
    _, gradients, optimizer, _ = bytes_by_part(runs[1])
    assert gradients == 4 * lora.tricks["lora"]["evidence"]["parameters_training"]
    assert optimizer == pytest.approx(2 * gradients, rel=0.01)
    for round in rounds:
        scene = live_scene(round, runs, PAPER, ENGLISH, replies=replies)
        assert view_figure(view_of(round), scene, (7, 3)).axes

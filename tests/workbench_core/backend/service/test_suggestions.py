"""The tricks that are suggested follow the task, the data, the model and the machine."""

import numpy as np

from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.service.suggestions import suggest_tricks
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest


def suggested(experiment):
    tricks = handle(TricksRequest(experiment), ignore_progress)
    return {trick.name: Situation(trick.suggestion) for trick in tricks if trick.suggestion}


def test_suggestions_follow_the_data_and_the_model(small, tmp_path):
    for_images = suggested(small)
    assert {"channels_last", "schedule"} <= set(for_images)
    assert not {"class_weights", "clipping", "freeze", "amp"} & set(for_images)

    signals = np.random.default_rng(0).normal(size=(100, 1, 40))
    np.savez(tmp_path / "rare.npz", x=signals, y=np.arange(100) // 90)
    values = {"data.source": str(tmp_path / "rare.npz"), "model.source": "mnist1d-gru"}
    for_signals = suggested(small.with_values(values | {"tricks.schedule": True}))
    assert Situation.UNEQUAL_CLASSES in for_signals.values()
    assert for_signals["clipping"] is Situation.SEQUENCE_LAYERS
    assert not {"channels_last", "schedule"} & set(for_signals)


def test_a_gpu_has_suggestions_of_its_own(small, stand_in_gpu):
    assert suggested(small.with_values({"train.device": "cuda"}))["amp"] is Situation.NVIDIA_GPU


def test_the_list_is_short_and_varied_and_leaves_out_what_would_not_work(small):
    tricks = [
        TrickAvailability(name=name, available=name != "freeze", reason="", code={}, layers=[])
        for name in TRICKS.names()
    ]
    chosen = suggest_tricks(small, list(Situation), tricks)
    assert list(chosen.values()) == list(Situation)[:5]
    assert suggest_tricks(small, [Situation.PRETRAINED], tricks).keys() == {"layer_rates"}

"""Runs on a corpus, over several epochs, in each of which the windows lie elsewhere."""

import numpy as np
import pytest

from tests.support.scripts import export_script, run_script
from tests.support.tasks import TINY_GPT, write_story
from workbench_core import load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.training.builders import make_models, make_task
from workbench_core.spec.protocol.base import ignore_progress


@pytest.fixture
def stories(tmp_path):
    write_story(tmp_path / "story.txt", 6)
    values = {"data.source": str(tmp_path / "story.txt"), "train.epochs": 3, "train.threads": 1}
    values |= {"train.batch_size": 8, "train.device": "cpu"}
    return load_experiment("nano-gpt").with_values(TINY_GPT | values)


@pytest.mark.slow
def test_a_resumed_run_and_the_script_cut_the_same_windows(stories, fit, tmp_path):
    whole = fit(base=stories)
    losses = whole.curve("train/loss")[1]
    stopped = fit(base=stories, stop_at=len(losses) // 2)
    Session(stopped.path).resume()
    assert np.array_equal(open_run(stopped.path).curve("train/loss")[1], losses)
    script, _ = export_script(whole, tmp_path)
    np.testing.assert_allclose(run_script(script)[0], losses, rtol=1e-6)


@pytest.mark.slow
def test_a_model_that_starts_from_a_run_keeps_its_tokenizer(stories, fit, tmp_path):
    first = fit({"train.epochs": 1}, base=stories)
    (tmp_path / "other.txt").write_text("the zebra sees the cat.\n" * 5)
    values = {"data.source": str(tmp_path / "other.txt"), "model.pretrained": str(first.path)}
    tokenizer = dataset_of(stories.with_values(values)).inputs.tokenizer
    assert tokenizer.tokens == dataset_of(stories).inputs.tokenizer.tokens
    assert tokenizer.missing("zebra") == ["z"]


@pytest.mark.slow
def test_weights_of_a_run_with_other_ids_draw_a_warning(stories, fit, tmp_path):
    first = fit({"train.epochs": 1}, base=stories)
    # A shifted alphabet gives a vocabulary of the same size, so every tensor fits.
    text = (tmp_path / "story.txt").read_text()
    (tmp_path / "other.txt").write_text("".join(chr(ord(each) + 0x4E00) for each in text), "utf-8")
    values = {"data.source": str(tmp_path / "other.txt"), "model.pretrained": str(first.path)}

    def warnings_with(tokenizer):
        experiment = stories.with_values(values | {"data.tokenizer": tokenizer})
        task = make_task(experiment, preprocessing_for(experiment, ignore_progress))
        return " ".join(make_models(task)["main"].warnings)

    assert "gives other ids" in warnings_with("characters")
    assert "gives other ids" not in warnings_with("auto")

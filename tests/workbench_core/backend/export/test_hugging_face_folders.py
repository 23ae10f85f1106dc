"""Exported folders, loaded by transformers and peft alone, give the run's outputs."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

import workbench_core as tb
from tests.support.hugging_face import write_distilbert, write_gpt2, write_vit
from tests.support.runs import assert_same_run
from workbench_core.backend.data.text.tokenizers import restore_tokenizer
from workbench_core.backend.engine.session import Session
from workbench_core.backend.engine.trial import run_trial
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.protocol.base import ignore_progress

TEXTS = ["the film was very good, é!", "a bad story"]
TRAIN = {"steps": 3, "batch_size": 4, "lr": 0.02, "device": "cpu", "threads": 1}


def text_experiment(task, source, data, **tricks):
    table = {"task": task, "model": {"source": source, "pretrained": True}, "tricks": tricks}
    data = {"source": data, "context": 32, "share": 0.02, "validation": 0.02}
    return tb.Experiment.from_table(table | {"data": data, "train": TRAIN})


def exported(run, kind, tmp_path):
    export(run.path, kind, tmp_path / kind, ignore_progress)
    return tmp_path / kind


def ids_of(run, text):
    tokenizer = restore_tokenizer(TrainedModel.load(run.path).plan.details)
    return torch.tensor([[*tokenizer.prefix_ids, *tokenizer.encode(text), *tokenizer.suffix_ids]])


@pytest.mark.slow
@pytest.mark.parametrize("write", [partial(write_distilbert, labels="xyz"), write_gpt2])
def test_a_classifier_with_lora_loads_merged_and_as_an_adapter(fit, tmp_path, write):
    import peft
    import transformers

    source = write(tmp_path / "base")
    tricks = {"lora": {"rank": 2, "dropout": 0.1}, "checkpointing": True}
    experiment = text_experiment("text_classification", source, "toy-reviews", **tricks)
    run = fit(base=experiment)
    assert run.tricks["lora"]["effective"] and "LoRA" not in " ".join(run.warnings)
    stopped = fit(base=experiment, stop_at=1)
    Session(stopped.path).resume()
    assert_same_run(tb.open_run(stopped.path), run)
    expected = torch.cat([run.model()(ids_of(run, text)) for text in TEXTS])

    folder = exported(run, "hugging-face", tmp_path)
    merged = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    assert merged.config.id2label == {0: "negative", 1: "positive"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    torch.testing.assert_close(merged(**batch).logits, expected, rtol=0, atol=1e-5)

    folder = exported(run, "peft-adapter", tmp_path)
    labels = json.loads((folder / "labels.json").read_text("utf-8"))
    labels["id2label"] = {int(index): name for index, name in labels["id2label"].items()}
    adapted = peft.AutoPeftModelForSequenceClassification.from_pretrained(folder, **labels)
    (answer,) = transformers.pipeline("text-classification", adapted, tokenizer=tokenizer)(TEXTS[0])
    assert adapted.config.label2id[answer["label"]] == expected[0].argmax()
    torch.testing.assert_close(adapted(**batch).logits, expected, rtol=0, atol=1e-5)
    with adapted.disable_adapter():
        assert not torch.allclose(adapted(**batch).logits, expected, atol=1e-3)


@pytest.mark.slow
def test_a_language_model_keeps_its_tied_head_frozen_and_loads_both_ways(fit, tmp_path):
    import peft
    import transformers

    source = write_gpt2(tmp_path / "base")
    run = fit(base=text_experiment("language_model", source, "toy-stories", lora=True))
    assert run.tricks["lora"]["evidence"]["trained_in_full"] == "none"
    assert any("tied to another layer's: model.lm_head" in each for each in run.warnings)
    ids = ids_of(run, TEXTS[0])
    for kind, loader in (
        ("hugging-face", transformers.AutoModelForCausalLM),
        ("peft-adapter", peft.AutoPeftModelForCausalLM),
    ):
        logits = loader.from_pretrained(exported(run, kind, tmp_path))(ids).logits
        torch.testing.assert_close(logits, run.model()(ids), rtol=0, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["characters", "bytes"])
def test_our_own_tokenizers_are_written_for_transformers(fit, tmp_path, name):
    import transformers

    experiment = text_experiment("language_model", write_gpt2(tmp_path / "base"), "toy-stories")
    run = fit({"model.pretrained": False, "data.tokenizer": name, "train.steps": 1}, experiment)
    tokenizer = transformers.AutoTokenizer.from_pretrained(exported(run, "hugging-face", tmp_path))
    assert tokenizer(TEXTS[0]).input_ids == ids_of(run, TEXTS[0])[0].tolist()
    assert tokenizer.decode(tokenizer(TEXTS[1]).input_ids) == TEXTS[1]
    with pytest.raises(tb.InputError, match="no LoRA adapter"):
        exported(run, "peft-adapter", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("framing", [{}, {"data.resize": "crop", "data.crop_share": 0.8}])
def test_an_image_classifier_and_its_processor_predict_as_the_run_does(fit, tmp_path, framing):
    import transformers

    generator = np.random.default_rng(0)
    for number in range(12):
        file = tmp_path / "images" / "ab"[number % 2] / f"{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(generator.integers(256, size=(4, 4, 3), dtype=np.uint8))
        coarse.resize((48, 40), Image.Resampling.BICUBIC).save(file)
    model = {"source": write_vit(tmp_path / "base"), "pretrained": True}
    table = {"data": {"source": str(tmp_path / "images")}, "model": model, "train": TRAIN}
    run = fit(framing | {"tricks.lora": True}, tb.Experiment.from_table(table))
    exported(run, "peft-adapter", tmp_path)
    result = tb.export(run, "hugging-face", tmp_path / "whole", progress=False)
    assert result.files == [str(tmp_path / "whole")] and len(result.notes) == 1
    classify = transformers.pipeline("image-classification", str(tmp_path / "whole"), device="cpu")
    scores = {each["label"]: each["score"] for each in classify(Image.open(file))}
    expected = tb.predict(run, [file], progress=False).probabilities[0]
    np.testing.assert_allclose([scores["a"], scores["b"]], expected, atol=2e-3)


def test_another_kind_of_model_is_declined_and_nothing_is_written(fit, tmp_path):
    run = fit({"train.steps": 1})
    for kind in ("hugging-face", "peft-adapter"):
        with pytest.raises(tb.InputError, match="starts with hf:"):
            exported(run, kind, tmp_path)
        assert not (tmp_path / kind).exists()


@pytest.mark.exhaustive
def test_lora_lowers_the_peak_memory_of_distilbert():
    source = "hf:distilbert/distilbert-base-uncased"
    experiment = text_experiment("text_classification", source, "toy-reviews")
    experiment = experiment.with_values({"train.batch_size": 16, "train.optimizer": "adamw"})
    full, lora = (
        run_trial(experiment.with_values({"tricks.lora": is_on}), 0, True, Ranks()).peak_bytes
        for is_on in (False, True)
    )
    print(f"Peak memory: {full / 2**20:,.0f} MiB in full, and {lora / 2**20:,.0f} MiB with LoRA.")
    assert lora < 0.6 * full

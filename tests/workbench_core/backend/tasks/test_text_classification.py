"""Text classification: padding, batches of unequal length, predictions and model files."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.support.runs import SGD, assert_same_weights
from tests.support.tasks import tiny, write_reviews
from workbench_core import InputError, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.inference.embeddings.layers import LayerReader
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.models.padding_modules import MaskedPool, PaddingMask
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.embeddings import EmbeddingMapRequest
from workbench_core.spec.protocol.explaining import HeatMapRequest, ImportanceRequest
from workbench_core.spec.protocol.exports import ExportRequest
from workbench_core.spec.protocol.inference import (
    DirectInputs,
    EvaluateRequest,
    PredictionPreviewRequest,
    SavePredictionsRequest,
)
from workbench_core.spec.protocol.label_text import suspects_table
from workbench_core.spec.protocol.labels import SuspectsRequest
from workbench_core.store.run import read_contents
from workbench_core.studies.evaluation.wording import worst_table
from workbench_core.studies.explaining.arguments import choice_from, origin_from

TASK = "text_classification"
CONTEXT = 24
MISLABELLED = ["the film was very good", "good and so rather", "it is quite good book it is"]
EMBED = {"id": "embed", "op": "token_embedding", "width": 4}
HEAD = {"id": "head", "op": "linear"}


def ask(request):
    return handle(request, ignore_progress)


@pytest.fixture(scope="module")
def run(task_data, tmp_path_factory):
    """The template's model, trained on reviews of which a few have the wrong label."""
    folder = tmp_path_factory.mktemp("reviews")
    with write_reviews(folder / "reviews.csv", 200).open("a") as file:
        file.writelines(f"{text},negative\n" for text in MISLABELLED)
    values = {"data.tokenizer": "words", "data.context": CONTEXT, "train.steps": 20}
    Session(folder / "run.h5").start(tiny(TASK, folder, values))
    return open_run(folder / "run.h5")


@pytest.fixture(scope="module")
def trained(run):
    return TrainedModel.load(run.path)


@pytest.fixture(scope="module", params=["text-transformer", "bag-of-words"])
def classifier(request, trained, tmp_path_factory):
    if request.param == trained.experiment.models["main"].source:
        return trained
    path = tmp_path_factory.mktemp("baseline") / "run.h5"
    values = {"model.source": request.param, "train.steps": 2}
    Session(path).start(trained.experiment.with_values(values))
    return TrainedModel.load(path)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_texts_output_depends_neither_on_padding_nor_on_its_batch(classifier, data):
    sizes = classifier.task.sizes()
    tokens = [each for each in range(sizes["vocabulary_size"]) if each != sizes["padding_id"]]
    text = st.lists(st.sampled_from(tokens), min_size=1, max_size=CONTEXT)
    texts = data.draw(st.lists(text, min_size=1, max_size=4))
    length = data.draw(st.integers(max(map(len, texts)), CONTEXT))
    padded = [ids + [sizes["padding_id"]] * (length - len(ids)) for ids in texts]
    (together,) = classifier.outputs(torch.tensor(padded))
    alone = torch.cat([classifier.outputs(torch.tensor([ids]))[0] for ids in texts])
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("reduce", "expected"), [("mean", [-2, 5]), ("max", [-1, 5])])
def test_pooling_leaves_out_padding_and_survives_an_empty_text(reduce, expected):
    mask = PaddingMask(9)(torch.tensor([[3, 4, 9], [9, 9, 9]]))
    values = torch.tensor([[-1.0, -3, 100], [5, 6, 7]])[..., None]
    assert MaskedPool(reduce)(values, mask).flatten().tolist() == expected


def test_a_model_that_sees_padding_draws_a_warning_and_one_of_one_length_is_refused(run, fit):
    assert not any("Padding changes" in warning for warning in run.warnings)
    base = run.experiment.with_values({"train.steps": 1})
    averaging = fit({"model.nodes": [EMBED, {"id": "pool", "op": "mean"}, HEAD]}, base)
    assert any("Padding changes this model's output" in each for each in averaging.warnings)
    with pytest.raises(InputError, match=r"differ in length.*masked_pool"):
        fit({"model.nodes": [EMBED, {"id": "flat", "op": "flatten"}, HEAD]}, base)


def test_accumulation_over_batches_of_unequal_length_equals_one_batch(run, fit):
    # Without grouping, the lengths within one step differ most.
    values = {"train.steps": 3, "tricks.class_weights": True, "data.group_by_length": False}
    base = run.experiment.with_values(SGD | values)
    whole = fit({"train.batch_size": 16}, base)
    lengths = set()

    def note_length(module, inputs):
        if isinstance(module, PaddingMask) and module.training:
            lengths.add(inputs[0].shape[1])

    with torch.nn.modules.module.register_module_forward_pre_hook(note_length):
        in_parts = fit({"train.batch_size": 2, "tricks.accumulation.steps": 8}, base)
    assert len(lengths) > 3
    assert_same_weights(whole, in_parts, within=1e-5)
    np.testing.assert_allclose(whole.curve("train/loss"), in_parts.curve("train/loss"), rtol=1e-5)


def test_the_preview_has_each_text_with_its_own_label(run):
    table = read_contents(run.path).tables["images/texts"]
    texts = [text.decode() for text in table["text"]]
    assert texts
    for text, label in zip(texts, table["label"], strict=True):
        if text not in MISLABELLED:
            assert run.classes[label] == ("positive" if "good" in text else "negative")


def test_typed_texts_and_files_get_the_same_classes_and_keep_their_words(run, tmp_path):
    texts = ("the book is so good", "it was bad, <b>zebra</b>")
    preview = ask(PredictionPreviewRequest(run.path, [], direct=DirectInputs(sentences=texts)))
    assert preview.titles == ["Text", "Top class", "Next"]
    assert [each.lines[0] for each in preview.shown] == list(texts)
    assert [each.lines[1].split()[1] for each in preview.shown] == ["positive", "negative"]

    with (tmp_path / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in texts)])
    ask(SavePredictionsRequest(run.path, [tmp_path / "new.csv"], tmp_path / "out.csv"))
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    assert [row["text"] for row in rows] == list(texts)
    assert [row["label"] for row in rows] == ["positive", "negative"]


def test_evaluating_gives_scikit_learns_scores_and_shows_mistakes_as_text(run, trained):
    scores = ask(EvaluateRequest(run.path, "train"))
    dataset = dataset_of(run.experiment)
    each_alone = [trained.probabilities(dataset.read(index)[None])[0] for index in dataset.train]
    probabilities, labels = np.array(each_alone), dataset.labels[dataset.train]
    f1 = metrics.f1_score(labels, probabilities.argmax(axis=1), average=None)
    assert [each.f1 for each in scores.classes] == pytest.approx(f1)
    auc = metrics.roc_auc_score(labels, probabilities[:, 1])
    assert scores.curves.classes[1].auc == pytest.approx(auc, abs=1e-3)
    header, worst, *_ = worst_table(scores)
    assert header[-1] == "Text" and worst[-1] in MISLABELLED


def test_the_mislabelled_texts_are_among_a_few_suspects(run):
    found = ask(SuspectsRequest(run.path))
    texts = {each.text for each in found.suspects}
    assert texts >= set(MISLABELLED) and len(texts) < 10
    assert {row[-1] for row in suspects_table(found)} == {"Text", *texts}


def test_a_layers_embedding_of_a_text_does_not_depend_on_its_batch(run, trained):
    reader = LayerReader(trained, dataset_of(run.experiment))
    assert "mask" not in reader.layers

    def read(*samples):
        return reader.read(["encoder"], np.array(samples), ignore_progress).by_layer["encoder"]

    alone = np.concatenate([read(sample) for sample in range(6)])
    np.testing.assert_allclose(read(*range(6)), alone, atol=1e-5)


def test_explaining_declines(run):
    with pytest.raises(InputError, match="needs a table"):
        ask(ImportanceRequest(run.path))
    choice = choice_from("occlusion", None, False, None, None)
    with pytest.raises(InputError, match="model takes text"):
        ask(HeatMapRequest(origin_from(run.path, None, 0), choice))


def test_a_teacher_with_another_vocabulary_of_the_same_size_is_refused(run, fit, tmp_path):
    reviews = Path(run.experiment.data.source).read_text("utf-8")
    (tmp_path / "other.csv").write_text(reviews.replace("film", "play"), "utf-8")
    values = {"data.source": tmp_path / "other.csv", "tricks.distillation.teacher": str(run.path)}
    with pytest.raises(InputError, match="another tokenizer or vocabulary"):
        fit(values, run.experiment)


@pytest.mark.slow
def test_the_map_has_a_point_for_each_text(run):
    found = ask(EmbeddingMapRequest(run.path))
    assert len(found.points) > 10


@pytest.mark.slow
def test_a_traced_file_takes_every_length(run, trained, tmp_path):
    ask(ExportRequest(run.path, "pt2", tmp_path / "model.pt2"))
    reloaded = torch.export.load(tmp_path / "model.pt2").module()
    for length in range(1, CONTEXT + 1):
        ids = trained.made_up_texts(3, length, torch.Generator().manual_seed(length))
        torch.testing.assert_close(reloaded(ids), trained.outputs(ids)[0])


@pytest.mark.slow
def test_one_compiled_graph_serves_every_length(run, fit, traced_graph_runs):
    base = run.experiment.with_values({"train.steps": 12, "train.batch_size": 3})
    compiled = fit({"tricks.compile": True}, base)
    assert len(traced_graph_runs) == 12
    # torch takes sizes for the same while they are equal, which may cost a second graph.
    assert compiled.tricks["compile"]["evidence"]["graphs"] <= 2
    assert_same_weights(compiled, fit({}, base), within=1e-5)

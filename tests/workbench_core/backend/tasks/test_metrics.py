"""A metric's values for each sample have the score's mean, and the score's standard error."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem

from tests.support import simulated_metrics as simulated
from tests.support.predictions import coco_stats
from workbench_core.backend.tasks.coco_scores import average_precisions
from workbench_core.backend.tasks.frechet import FrechetDistance
from workbench_core.backend.tasks.metrics import FromTotals, Mean
from workbench_core.backend.tasks.segmentation import mean_iou
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics.budget import ErrorBudget
from workbench_core.studies.statistics.scores import compare_scores, score_interval

METRICS = {
    "miou": simulated.miou,
    "map": simulated.box_map,
    "map50": simulated.box_map50,
    "mask_map": simulated.mask_map,
    "bleu": simulated.corpus_bleu,
    "rmse": simulated.rmse,
    "r2": simulated.r2,
    "token_accuracy": simulated.token_accuracy,
    "frechet": simulated.frechet,
    "frechet with more features than samples": partial(simulated.frechet, features=64),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", METRICS)
def test_standard_errors_are_those_of_a_brute_force_jackknife(name):
    models = [METRICS[name](60, 0, 0.25), METRICS[name](60, 1, 0.2)]
    rows = np.arange(10, 60)
    old, new = (model.values(rows) for model in models)
    assert old.mean() == pytest.approx(models[0].score(rows), rel=1e-12)
    old_jackknife, new_jackknife = (
        -49 * np.array([model.score(rows[rows != left_out]) for left_out in rows])
        for model in models
    )
    assert sem(old) == pytest.approx(sem(old_jackknife), rel=0.15)
    assert sem(new - old) == pytest.approx(sem(new_jackknife - old_jackknife), rel=0.15)
    assert np.corrcoef(old, old_jackknife)[0, 1] > 0.97


@pytest.mark.parametrize("name", METRICS)
def test_one_sample_has_its_own_score(name):
    metric = METRICS[name](10, 0, 0.25)
    rows = np.array([3])
    np.testing.assert_array_equal(metric.values(rows), [metric.score(rows)])


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_the_map_of_some_images_is_what_pycocotools_gets_from_a_file_of_them(iou_type, tmp_path):
    scenes, results = simulated.detections(40, 0, 0.25)
    for result in results:
        result["score"] = round(result["score"], 1)  # Ties must be broken alike.
    rows = np.arange(1, 40, 2)
    objects = [
        {**each, "image_id": row} for row in rows.tolist() for each in scenes[row].annotations
    ]
    document = {
        "info": {},
        "images": [{"id": row, "height": 64, "width": 64} for row in rows.tolist()],
        "annotations": [{**each, "id": number} for number, each in enumerate(objects, 1)],
        "categories": [{"id": number} for number in (1, 2, 3)],
    }
    (tmp_path / "some.json").write_text(json.dumps(document, default=bytes.decode))
    found = [result for result in results if result["image_id"] in rows]
    ours = [
        metric.values(rows).mean() for metric in average_precisions(scenes, results, 3, iou_type)
    ]
    assert ours == pytest.approx(coco_stats(tmp_path / "some.json", found, iou_type), abs=1e-12)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_the_map_is_zero_without_detections_or_without_objects(iou_type):
    scenes, results = simulated.detections(12, 0, 0.25)
    nothing_found, _ = average_precisions(scenes, [], 3, iou_type)
    assert nothing_found.values(np.arange(12)).tolist() == [0] * 12
    for scene in scenes.values():
        scene.annotations.clear()
    nothing_there, _ = average_precisions(scenes, results, 3, iou_type)
    assert nothing_there.values(np.arange(12)).tolist() == [0] * 12


@pytest.mark.parametrize("noise", [0.1, 0.7, 2])
def test_the_bleu_of_some_sentences_is_sacrebleus(noise):
    import sacrebleu

    translations, references = simulated.sentences(30, 0, noise)
    expected = sacrebleu.corpus_bleu(translations[::2], [references[::2]]).score
    assert simulated.corpus_bleu(30, 0, noise).score(np.arange(0, 30, 2)) == expected


def test_a_generator_that_has_diverged_has_no_distance():
    metric = FrechetDistance(np.eye(4), np.full((4, 4), np.nan))
    assert np.isnan(metric.values(np.arange(4))).all()


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=3, max_size=3),
        min_size=1,
        max_size=6,
    )
)
def test_values_are_centred_on_the_score_even_if_classes_or_pixels_are_missing(images):
    right, wrong = np.moveaxis(np.array(images), 2, 0)
    rows = np.arange(len(images))
    union = (right + wrong).sum(axis=0)
    ious = [right[:, label].sum() / union[label] for label in range(3) if union[label]]
    miou = FromTotals(np.stack([right, right + wrong], axis=1), mean_iou)
    assert miou.values(rows).mean() == pytest.approx(np.mean(ious or [0]))
    accuracy = Mean(right.sum(axis=1), (right + wrong).sum(axis=1))
    assert accuracy.values(rows).mean() == pytest.approx(right.sum() / max(union.sum(), 1))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["miou", "map", "bleu"])
def test_intervals_cover_the_truth(name):
    """Each try draws 100 samples from a population, and 3 of its 8 models for each arm."""
    population, tries = np.arange(1000), 100
    old = [METRICS[name](1000, seed, 0.25) for seed in range(8)]
    new = [METRICS[name](1000, seed, 0.2) for seed in range(8, 16)]
    old_truth, new_truth = (np.mean([each.score(population) for each in arm]) for arm in (old, new))
    rng = np.random.default_rng(0)
    covers_score = covers_gain = 0
    gains = []
    for _ in range(tries):
        rows = np.sort(rng.choice(population, 100, replace=False))
        seeds = rng.choice(8, 3, replace=False)
        old_runs, new_runs = (
            [SampleScores(rows, rows, arm[seed].values(rows)) for seed in seeds]
            for arm in (old, new)
        )
        score = score_interval(old_runs, ErrorBudget())
        gain, _ = compare_scores(old_runs, new_runs, ErrorBudget())
        covers_score += score.low <= old_truth <= score.high
        covers_gain += gain.low <= new_truth - old_truth <= gain.high
        gains.append(gain)
    assert covers_score >= 0.93 * tries
    assert covers_gain >= 0.93 * tries
    # Student's t on three seeds is 4.3, and drawing from only 8 models hides 15% of their spread.
    spread = np.std([gain.estimate for gain in gains])
    assert np.median([gain.high - gain.estimate for gain in gains]) < 5 * spread

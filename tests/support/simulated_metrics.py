"""Made-up predictions for each metric that is not a mean.

Each function returns the metric of one model on `count` samples. The samples are the same in every
call, and some are harder than others. `seed` draws the model's own errors, which grow with `noise`.
"""

import numpy as np
import torch

from workbench_core.backend.data.formats.outlines import encode_mask
from workbench_core.backend.data.targets.scenes import Scene
from workbench_core.backend.tasks.coco_scores import average_precisions
from workbench_core.backend.tasks.frechet import FrechetDistance
from workbench_core.backend.tasks.metrics import FromTotals, Mean, root_mean_square
from workbench_core.backend.tasks.regression import r_squared
from workbench_core.backend.tasks.segmentation import mean_iou, overlap_counts
from workbench_core.backend.tasks.translation import bleu

SIDE = 64


def _generators(count, seed):
    """The data's generator, the model's, and each sample's difficulty."""
    data = np.random.default_rng(12345)
    return data, np.random.default_rng(seed), data.uniform(0.2, 1.8, count)


def miou(count, seed, noise):
    data, model, difficulty = _generators(count, seed)
    patches = data.choice(5, (count, 4), p=[0.5, 0.25, 0.15, 0.07, 0.03])
    true = patches.repeat(16, axis=1)
    is_wrong = model.random(true.shape) < noise * difficulty[:, None]
    found = np.where(is_wrong, model.choice(5, patches.shape).repeat(16, axis=1), true)
    return FromTotals(overlap_counts(torch.tensor(found), torch.tensor(true), 5), mean_iou)


def _object(box, category):
    mask = np.zeros((SIDE, SIDE), np.uint8)
    x, y, width, height = np.maximum(box, 0).round().astype(int)
    mask[y : y + height, x : x + width] = 1
    return {"bbox": box.tolist(), "category_id": int(category), "segmentation": encode_mask(mask)}


def detections(count, seed, noise):
    """The scenes by their ids, and what the model found in them."""
    data, model, difficulty = _generators(count, seed)
    scenes, results = {}, []
    for image, error in enumerate(noise * difficulty):
        annotations = []
        for category in data.choice([1, 2, 3], data.integers(4), p=[0.6, 0.3, 0.1]):
            box = data.uniform([0, 0, 12, 12], [32, 32, 32, 32])
            annotations.append({**_object(box, category), "iscrowd": 0, "area": box[2] * box[3]})
            if model.random() > error / 2:
                found = _object(box + model.uniform(-8, 8, 4) * error, category)
                results.append({**found, "image_id": image, "score": model.beta(4, 1 + 4 * error)})
        for category in model.integers(1, 4, model.poisson(3 * error)):
            found = _object(model.uniform(4, 32, 4), category)
            results.append({**found, "image_id": image, "score": model.beta(2, 3)})
        scenes[image] = Scene(height=SIDE, width=SIDE, annotations=annotations)
    return scenes, results


def box_map(count, seed, noise):
    return average_precisions(*detections(count, seed, noise), 3, "bbox")[0]


def box_map50(count, seed, noise):
    return average_precisions(*detections(count, seed, noise), 3, "bbox")[1]


def mask_map(count, seed, noise):
    return average_precisions(*detections(count, seed, noise), 3, "segm")[0]


def sentences(count, seed, noise):
    """The model's translations, and the references."""
    data, model, difficulty = _generators(count, seed)
    translations, references = [], []
    for error in noise * difficulty:
        true = data.integers(50, size=data.integers(3, 16))
        is_wrong = model.random(len(true)) < error
        found = np.where(is_wrong, model.integers(50, size=len(true)), true)
        found = found[: len(true) - model.integers(2)]
        translations.append(" ".join(f"w{word}" for word in found))
        references.append(" ".join(f"w{word}" for word in true))
    return translations, references


def corpus_bleu(count, seed, noise):
    return bleu(*sentences(count, seed, noise))


def rmse(count, seed, noise):
    _, model, difficulty = _generators(count, seed)
    return root_mean_square(np.square(noise * difficulty) * model.chisquare(8, count) / 8)


def r2(count, seed, noise):
    data, model, difficulty = _generators(count, seed)
    true = data.normal(size=count)
    return r_squared(true, true + 2 * noise * difficulty * model.normal(size=count))


def token_accuracy(count, seed, noise):
    data, model, difficulty = _generators(count, seed)
    tokens = data.integers(1, 30, count)
    return Mean(model.binomial(tokens, 1 - noise * difficulty).astype(float), tokens)


def frechet(count, seed, noise, features=16):
    data, model, _ = _generators(count, seed)
    scales = 1 / np.arange(1, features + 1)
    fake = model.normal(noise, 1 - noise, (count, features))
    return FrechetDistance(data.normal(size=(count, features)) * scales, fake * scales)

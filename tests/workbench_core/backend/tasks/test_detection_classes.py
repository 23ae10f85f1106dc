"""A detector's AP on each class, and its mistakes on each image."""

import numpy as np
import pytest

from tests.support.simulated_metrics import detections
from workbench_core.backend.data.targets.scenes import Scene
from workbench_core.backend.tasks.coco_scores import average_precisions


def only_class(scenes, results, category):
    kept = {
        image: Scene(
            scene.height,
            scene.width,
            [
                each | {"category_id": 1}
                for each in scene.annotations
                if each["category_id"] == category
            ],
        )
        for image, scene in scenes.items()
    }
    return kept, [each | {"category_id": 1} for each in results if each["category_id"] == category]


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_a_classs_ap_is_the_map_of_that_class_alone(iou_type):
    scenes, results = detections(30, 0, 0.5)
    rows = np.arange(30)
    for which, metric in enumerate(average_precisions(scenes, results, 4, iou_type)):
        by_class = metric.by_class(rows)
        assert set(by_class) == {0, 1, 2}  # No image has the fourth class.
        for label, found in by_class.items():
            alone = average_precisions(*only_class(scenes, results, label + 1), 1, iou_type)[which]
            assert found.ap == pytest.approx(alone.score(rows))
            assert found.bounds.low <= found.ap <= found.bounds.high


def test_an_images_mistakes_are_its_missed_objects_and_its_confident_false_detections():
    here, there = [0, 0, 10, 10], [20, 20, 10, 10]

    def scene(*boxes, crowd=0):
        objects = [{"bbox": box, "category_id": 1, "iscrowd": crowd, "area": 100} for box in boxes]
        return Scene(40, 40, objects)

    def found(image, box, score=0.9, category=1):
        return {"image_id": image, "bbox": box, "score": score, "category_id": category}

    scenes = {7: scene(here), 3: scene(here, there), 5: scene(here), 9: scene()}
    scenes |= {1: scene(here), 2: scene(here, crowd=1)}
    results = [
        found(7, here),
        found(7, there, score=0.2),
        found(3, here, score=0.4),
        found(5, here, category=2),
        found(1, here),
        found(1, here, score=0.8),
        found(2, here),
    ]
    metric, _ = average_precisions(scenes, results, 2, "bbox")
    assert metric.mistakes(6, 0.5).tolist() == [0, 2, 2, 0, 1, 0]


@pytest.mark.exhaustive
def test_the_intervals_of_a_classs_ap_hold_the_truth():
    def by_class(count, seed):
        metric, _ = average_precisions(*detections(count, seed, 0.5), 3, "bbox")
        return metric.by_class(np.arange(count))

    truth = by_class(4000, 0)
    held = {label: [] for label in truth}
    for seed in range(1, 151):
        for label, found in by_class(60, seed).items():
            held[label].append(found.bounds.low <= truth[label].ap <= found.bounds.high)
    coverage = [np.mean(held[label]) for label in sorted(held)]
    print(f"\nCoverage, from the commonest class to the rarest: {coverage}")
    assert min(coverage) > 0.85

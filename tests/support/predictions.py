"""A run's predictions, and pycocotools' own scores to compare a detector's with."""

import csv

from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import SavePredictionsRequest


def predicted_rows(run, source):
    """The rows of the table of predictions, which is written beside the run."""
    out = run.path.with_suffix(".csv")
    handle(SavePredictionsRequest(run.path, [source], out), ignore_progress)
    with out.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def coco_stats(annotation_file, results, iou_type):
    """The mAP over all IoUs and at 0.5, with pycocotools' default settings."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(annotation_file)
    truth.dataset["info"] = {}
    evaluation = COCOeval(truth, truth.loadRes(results), iou_type)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[:2].tolist()

"""Measures the multi-label task: python multilabel.py [TABLE]...

It prints how often its intervals hold the truth, what its scores cost, and for each table of
numbers how the `mlp` template compares with one logistic regression for each label.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulations import tags as simulated
from workbench_core import load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.tasks.tag_metrics import MeanAveragePrecision

TRIALS = 200
LONG_TAIL = [0.3, 0.1, 0.05, 0.03, 0.02]
CASES = {
    "4 common labels, 100 samples": (100, [0.4, 0.3, 0.2, 0.1], 1.5),
    "5 labels from 30% down to 2%, 200 samples": (200, LONG_TAIL, 2),
    "The same, 1,000 samples": (1000, LONG_TAIL, 2),
    "The same, 200 samples, nearly perfect": (200, LONG_TAIL, 4),
    "20 labels with 3% each, 300 samples": (300, [0.03] * 20, 1.5),
}


def print_coverage() -> None:
    print("| Case |", " | ".join(simulated.SCORES), "|")
    for name, case in CASES.items():
        rates = simulated.coverage(TRIALS, *case).values()
        print(f"| {name} |", " | ".join(f"{100 * rate:.1f}" for rate in rates), "|", flush=True)


def print_cost(count: int) -> None:
    tags, logits = simulated.draw(np.random.default_rng(0), count, np.geomspace(0.3, 0.003, 80), 2)
    start = time.process_time()
    MeanAveragePrecision(tags, logits).values(np.arange(count))
    ours = time.process_time() - start
    average_precision_score(tags, logits)
    theirs = time.process_time() - start - ours
    print(
        f"{count:,} samples: every sample's value {ours:.2f} s, scikit-learn's mAP {theirs:.2f} s"
    )


def scores_on(table: str, seed: int) -> tuple[float, float]:
    """Our mAP, and that of logistic regression on the same split."""
    values = {"task": "multilabel", "model.source": "mlp", "data.source": table}
    experiment = load_experiment("mlp").with_values(values | {"data.validation": 0.3, "seed": seed})
    with tempfile.TemporaryDirectory() as folder:
        Session(Path(folder, "run.h5")).start(experiment)
        ours = open_run(Path(folder, "run.h5")).metrics["val/map"]
    dataset = dataset_of(experiment)
    features = np.stack([dataset.read(index) for index in range(len(dataset.store))])
    tags = np.column_stack([dataset.targets.has_class(i) for i in range(len(dataset.classes))])
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression(max_iter=2000)))
    model.fit(features[dataset.train], tags[dataset.train])
    logits = model.decision_function(features[dataset.val])
    return ours, average_precision_score(tags[dataset.val], logits)


if __name__ == "__main__":
    print_coverage()
    print_cost(10_000)
    print_cost(100_000)
    for table in sys.argv[1:]:
        ours, theirs = np.mean([scores_on(table, seed) for seed in range(3)], axis=0)
        print(f"{table}: mAP {ours:.3f}, against logistic regression's {theirs:.3f}")

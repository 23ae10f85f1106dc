"""The part of public_data.py that sets the `mlp` template against logistic regression."""

import csv
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from workbench_core import load_experiment, open_run
from workbench_core.backend.data.dataset import SplitDataset, dataset_of
from workbench_core.backend.engine.session import Session

SEEDS = range(10)
TABLES = [
    ("Titanic, seaborn's", "seaborn-data/titanic.csv", []),
    ("Titanic, seaborn's, without alive", "seaborn-data/titanic.csv", ["alive"]),
    ("Titanic, Kaggle's columns", "seaborn-data/raw/titanic.csv", []),
    ("Penguins, seaborn's", "seaborn-data/penguins.csv", []),
    ("Penguins, palmerpenguins'", "palmerpenguins/inst/extdata/penguins.csv", []),
    ("Penguins, raw", "palmerpenguins/inst/extdata/penguins_raw.csv", []),
]


def logistic_accuracy(file: Path, dataset: SplitDataset) -> float:
    """It reads the file for itself, and shares only the split and the choice of columns."""
    with file.open(newline="", encoding="utf-8") as text:
        rows = list(csv.DictReader(text))
    holds = {each.name: each.holds for each in dataset.listing.columns if each.role == "feature"}
    (label,) = (each.name for each in dataset.listing.columns if each.role == "label")
    cells = np.array([[row[name] for name in holds] for row in rows], object)
    labels = np.array([row[label] for row in rows])
    are_numbers = np.array([kind == "numbers" for kind in holds.values()])
    cells[np.isin(cells, ["", "NA"]) & are_numbers] = "nan"
    cells[:, are_numbers] = cells[:, are_numbers].astype(float)
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), are_numbers),
        (OneHotEncoder(handle_unknown="ignore"), ~are_numbers),
    )
    model = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    model.fit(cells[dataset.train], labels[dataset.train])
    return model.score(cells[dataset.val], labels[dataset.val])


def tables(folder: Path, scratch: Path) -> None:
    for number, (title, name, ignored) in enumerate(TABLES):
        ours, theirs = [], []
        for seed in SEEDS:
            settings = {"data.source": folder / name, "data.ignore_columns": ignored, "seed": seed}
            experiment = load_experiment("mlp").with_values(settings | {"train.threads": 1})
            path = scratch / f"{number}-{seed}.h5"
            Session(path).start(experiment)
            ours.append(100 * open_run(path).metrics["val/accuracy"])
            theirs.append(100 * logistic_accuracy(folder / name, dataset_of(experiment)))
        leads = np.subtract(ours, theirs)
        print(
            f"{title}: mlp {np.mean(ours):.1f}%, logistic regression {np.mean(theirs):.1f}%. "
            f"The mlp's lead on each seed: {', '.join(f'{lead:+.1f}' for lead in leads)}",
            flush=True,
        )

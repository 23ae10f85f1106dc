"""Fingerprints never change, since a run resumes only on data with the one that it recorded.

The expected values were computed by the release at commit d647c65.
"""

import pytest

from workbench_core import Experiment
from workbench_core.backend.data.dataset import dataset_of


def open_data(task, source, **options):
    table = {"task": task, "data": {"source": str(source), **options}}
    return dataset_of(Experiment.from_table(table))


def test_the_fingerprint_of_labelled_images_is_that_of_older_runs():
    dataset = open_data("classification", "fashion-mini", share=0.5)
    assert dataset.fingerprint == "90090363401c81a20beb03e27f4b16d46ee543fdb7ac932f22ce981944056dd2"


@pytest.mark.parametrize(
    ("task", "file", "fingerprint"),
    [
        (
            "regression",
            "friedman.csv",
            "7ec04ce5729c11a331ba8e0a5b71b7b77ff5c16393052ecec9fcebdc7bf96c21",
        ),
        (
            "translation",
            "pairs.tsv",
            "f6df2d64f63a9a4c48b6b63247f5012fd3ab3e3ab8cfd8ac0cf4278d49674e2d",
        ),
    ],
)
def test_the_fingerprint_of_a_table_is_that_of_older_runs(task_data, task, file, fingerprint):
    assert open_data(task, task_data / file).fingerprint == fingerprint


@pytest.mark.parametrize(
    ("task", "digest"),
    [
        ("detection", "6f89ed725cb1df6d70e49463bb84ddd47aec159c734ac6071d93ccfa30569df7"),
        ("instances", "f87e19d8e0785f9bdd80f09527cf590bd7c965771a9265ecd1d8be2ecc320a64"),
    ],
)
def test_the_digest_of_coco_annotations_is_that_of_older_runs(task_data, task, digest):
    # The whole fingerprint also covers the PNG files, whose bytes depend on Pillow's version.
    assert open_data(task, task_data / "scenes").targets.digest.hex() == digest

"""The playground's generated sources."""

import numpy as np
import pytest

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.spec.catalog.sources import PLANES
from workbench_core.spec.experiment.experiment import Experiment


def opened(source="2d-circles", **data):
    dataset = dataset_of(Experiment.from_table({"data": {"source": source, "points": 200, **data}}))
    return dataset, np.stack([dataset.read(index) for index in range(len(dataset.store))])


@pytest.mark.parametrize("source", PLANES)
def test_without_noise_each_point_has_the_class_of_its_nearest_neighbour(source):
    dataset, points = opened(source, noise=0.0)
    assert not dataset.warnings and dataset.inputs.plane_names == ("x1", "x2")
    assert len(dataset.train) + len(dataset.val) == 200 and len(dataset.test) == 1000
    assert np.abs(points).max() <= 1
    distances = np.linalg.norm(points[dataset.train, None] - points[dataset.test], axis=2)
    nearest = dataset.test[distances.argmin(axis=1)]
    np.testing.assert_array_equal(dataset.labels[nearest], dataset.labels[dataset.train])


def test_noise_is_the_deviation_of_a_shift_and_wrong_labels_are_counted_exactly():
    clean, before = opened("2d-blobs", noise=0.0)
    spoiled, after = opened("2d-blobs", noise=0.2, wrong_labels=0.25)
    np.testing.assert_allclose((after - before).std(axis=0), 0.2, rtol=0.06)
    is_wrong = clean.labels != spoiled.labels
    assert (is_wrong[:200].sum(), is_wrong[200:].sum()) == (50, 250)


def test_near_copies_leak_across_the_split_unless_they_are_grouped():
    def shared_originals(**data):
        dataset, _ = opened(copies=3, validation=0.3, **data)
        return set(dataset.train // 3) & set(dataset.val // 3)

    assert len(shared_originals()) > 50
    assert not shared_originals(group_by="point_id")


def test_other_data_warns_of_the_options_and_keeps_the_table_that_studies_know_it_by(small):
    assert not {"points", "noise", "wrong_labels", "copies"} & set(small.to_table()["data"])
    warnings = dataset_of(small.with_values({"data.noise": 0.3})).warnings
    assert "data.noise has no effect on this kind of data." in warnings

"""Columns that look like plain numbers but are not, and leaks that one column does not show."""

import numpy as np
import pytest

from tests.support.tables import inputs_of, noise, roles, shuffled_labels, write_table
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.spec.experiment.data_options import DataOptions


def holds(dataset):
    return {column.name: column.holds for column in dataset.listing.columns}


def test_postcodes_are_words_and_compact_dates_are_dates(tmp_path, dataset_of):
    columns = {
        "zipcode": [98178, 98125, 98028],
        "date": [20240131, 20240201, 20231230, 20240615],
        "sold": ["20141013T000000", "20141209T000000", "20150225T120000"],
        "price": [20240131, 20240201, 20231230, 20240615, 20240617],
        "label": shuffled_labels(),
    }
    dataset = dataset_of(write_table(tmp_path / "houses.csv", columns))
    found = holds(dataset)
    assert [found[name] for name in columns if name != "label"] == [
        "words",
        "dates",
        "dates",
        "numbers",
    ]
    days = next(values for name, values in inputs_of(dataset).items() if name.startswith("date"))
    assert days[1] - days[0] == 1


def test_case_numbers_that_start_a_table_without_a_header_are_kept_out_though_some_repeat(
    tmp_path, dataset_of
):
    cases = np.random.default_rng(0).integers(60_000, 1_400_000, 60)
    cases[[31, 45]] = cases[[30, 44]]
    columns = {"case": cases.tolist(), "size": noise(1), "label": shuffled_labels()}
    dataset = dataset_of(write_table(tmp_path / "cancer.data", columns, header=False))
    assert list(roles(dataset).values()) == ["id", "feature", "label"]


def test_an_oddly_named_number_of_a_patient_is_said_to_give_the_label_away(tmp_path, dataset_of):
    random = np.random.default_rng(0)
    labels = np.repeat(random.choice(["ill", "well"], 60), 3).tolist()
    columns = {"k": np.repeat(np.arange(60) + 300, 3).tolist(), "v": noise(1, 180), "label": labels}
    path = write_table(tmp_path / "visits.csv", columns, 180)
    (warning,) = dataset_of(path).warnings
    assert "set data.group_by to 'k'" in warning
    grouped = dataset_of(path, group_by="k")
    assert grouped.warnings == [] and list(inputs_of(grouped)) == ["v"]


def test_a_measurement_that_predicts_well_is_not_taken_for_a_patients_number(tmp_path, dataset_of):
    sizes = np.repeat(np.arange(60), 3)
    labels = np.where((sizes > 15) & (sizes < 45), "middle", "end").tolist()
    columns = {"k": sizes.tolist(), "v": noise(1, 180), "label": labels}
    warnings = dataset_of(write_table(tmp_path / "sizes.csv", columns, 180)).warnings
    assert not any("group_by" in warning for warning in warnings)


def test_a_target_that_is_the_sum_of_its_neighbours_draws_a_warning(tmp_path):
    casual, registered = np.random.default_rng(0).integers(0, 500, (2, 60))
    columns = {"wind": noise(1), "casual": casual, "registered": registered}
    path = write_table(tmp_path / "bikes.csv", columns | {"target": casual + registered})
    (warning,) = open_dataset(DataOptions(source=str(path)), 0, "regression").warnings
    assert warning.startswith("'target' is the sum of registered, casual")
    options = DataOptions(source=str(path), ignore_columns=("casual", "registered"))
    assert open_dataset(options, 0, "regression").warnings == []


@pytest.mark.parametrize("title", ["", "Total"])
def test_totals_above_a_note_are_kept_out(tmp_path, title):
    amounts = np.random.default_rng(0).integers(1, 99, (5, 60))
    columns = dict(zip("abce", amounts[:4], strict=True))
    columns = {**columns, "kind": ["p", "q"], "target": amounts[4]}
    sums = amounts.sum(axis=1).tolist()
    foot = [[*sums[:4], title, sums[4]], ["Source: our own survey", "", "", "", "", ""]]
    path = write_table(tmp_path / "survey.csv", columns, foot=foot)
    dataset = open_dataset(DataOptions(source=str(path)), 0, "regression")
    assert dataset.targets.values.tolist() == amounts[4].tolist()


@pytest.mark.parametrize(
    "write_cell",
    ["/".join, " + ".join, "\n".join, lambda tags: "".join(f"<{tag}>" for tag in tags)],
)
def test_tags_are_read_between_rarer_separators(tmp_path, write_cell):
    names = ["ants", "flower", "leaf"]
    matrix = [[bool(row >> bit & 1) for bit in range(3)] for row in range(1, 8)]
    cells = [
        write_cell([name for name, has in zip(names, row, strict=True) if has]) for row in matrix
    ]
    path = write_table(tmp_path / "t.csv", {"v": noise(0), "w": noise(1), "tags": cells}, 56)
    dataset = open_dataset(DataOptions(source=str(path)), 0, "multilabel")
    assert dataset.classes == names and dataset.targets.tags.tolist() == matrix * 8


def test_rows_of_one_id_with_the_same_features_are_one_sample_with_all_their_tags(tmp_path):
    columns = {"id": np.repeat(range(30), 2), "v": np.repeat(noise(0, 30), 2)}
    path = write_table(tmp_path / "t.csv", columns | {"tags": ["ants", "leaf", "bees", "leaf"]})
    dataset = open_dataset(DataOptions(source=str(path)), 0, "multilabel")
    assert dataset.classes == ["ants", "bees", "leaf"]
    assert dataset.targets.tags.tolist() == [[True, False, True], [False, True, True]] * 15


@pytest.mark.parametrize(
    ("first_row", "is_header"),
    [("Region,1978,1979,1980,1981", True), ("north,1,2,3,5", False), ("north,4,4,4,4", False)],
)
def test_a_first_row_that_counts_off_years_is_a_header(tmp_path, first_row, is_header):
    rows = [f"{region},{n},{n % 7},{n % 5},{n % 2}" for n in range(30) for region in ("north", "s")]
    path = tmp_path / "wide.csv"
    path.write_text("\n".join([first_row, *rows]))
    dataset = open_dataset(DataOptions(source=str(path), validation=0), 0, "regression")
    assert ("1979" in holds(dataset)) == is_header
    assert len(dataset.train) == (60 if is_header else 61)

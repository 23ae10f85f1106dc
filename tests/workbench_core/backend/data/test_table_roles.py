"""Which of a table's columns are ids, totals and labels, and which give the label away."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from tests.support.datasets import write_image
from tests.support.tables import noise, roles, shuffled_labels, write_table
from workbench_core import Experiment, InputError
from workbench_core.backend.data.dataset import open_dataset

SORTED = ["a"] * 30 + ["b"] * 30
SHUFFLED = shuffled_labels()
FLAGS = [int(label == "a") for label in SHUFFLED]
NOISE = {"u": noise(1), "v": noise(2)}


@pytest.fixture
def table(tmp_path):
    def table(columns, task="classification", foot=(), header=True, **options):
        source = write_table(tmp_path / "t.csv", columns, foot=foot, header=header)
        data = {"source": str(source), "validation": 0, **options}
        return open_dataset(Experiment.from_table({"data": data}).data, 0, task)

    return table


@pytest.mark.parametrize(
    "name", ["PatientID", "patient_id", "customerid", "Unnamed: 0", "", "Sample No.", "#", "S.No"]
)
def test_an_id_is_kept_out_by_its_name(table, name):
    dataset = table({name: range(7, 700, 9), **NOISE, "label": SORTED})
    assert dataset.inputs.columns == ["u", "v"] and dataset.warnings == []
    assert dataset.listing.columns[0].role == "id"


@pytest.mark.parametrize(
    "cells",
    [
        range(1, 61),
        range(60),
        range(1001, 1061),
        [n for n in range(80) if n % 4],
        np.random.default_rng(0).integers(10**9, 9 * 10**9, 60),
    ],
)
def test_an_id_is_kept_out_by_its_values_until_an_option_says_otherwise(table, cells):
    columns = {"k": cells, **NOISE, "label": SORTED}
    guessed, confirmed = table(columns), table(columns, id_column="k")
    assert guessed.inputs.columns == confirmed.inputs.columns == ["u", "v"]
    assert "'k' is kept out as an id" in guessed.warnings[0] and confirmed.warnings == []
    feature = table(columns, column_types={"k": "numbers"})
    assert feature.inputs.columns == ["k", "u", "v"] and feature.warnings == []


def test_a_row_number_beside_a_sorted_value_or_alone_is_warned_of(table):
    values = np.sort(np.round(noise(3), 1))
    for dataset in (
        table({"k": range(60), **NOISE, "target": values}, "regression"),
        table({"k": range(60), "label": SORTED}),
    ):
        assert "looks like an id or a row number" in dataset.warnings[0]


def test_features_that_only_resemble_ids_stay(table):
    columns = {
        "age": range(1, 61),
        "year": range(1960, 2020),
        "sorted": np.sort(noise(3)),
        "acid": [1, 2, 3],
        "uv_index": [4, 5, 6, 7, 8],
        "NO": noise(4),
        "patient": [0, 0, 1],
        "total": noise(5),
    }
    dataset = table({**columns, "label": SHUFFLED})
    assert dataset.inputs.columns == list(columns) and dataset.warnings == []


@pytest.mark.parametrize("name", ["patient_id", "subject", "pt"])
def test_a_repeated_id_suggests_grouping_by_it(table, name):
    columns = {name: [f"P{n // 3:02}" for n in range(60)], **NOISE, "label": SHUFFLED}
    (warning,) = table(columns).warnings
    assert f"Set data.group_by to '{name}'" in warning
    grouped = table(columns, group_by=name, validation=0.3)
    assert grouped.warnings == [] and grouped.inputs.columns == ["u", "v"]
    assert not set(grouped.train // 3) & set(grouped.val // 3)


SALES = {"town": ["Ayr", "Ely", "Rye"], "shops": [1, 2, 3, 4], "target": [2.5, 4, 1, 7, 3]}


@pytest.mark.parametrize(
    ("foot", "count"),
    [
        ([["Total", 150, 210]], 1),
        ([["Grand total:", "", 210], ["Average", 2.5, 3.5], ["Max", 4, 7]], 3),
        ([["TOTAL", 150, 210], ["Source: our own survey"]], 1),
        ([["", 150, 210]], 1),
        ([["Ayr Total", 50, 70], ["Subtotal", 9, 9], ["Total", 150, 210]], 3),
    ],
)
def test_rows_of_totals_are_left_out_and_said(table, foot, count):
    dataset = table(SALES, "regression", foot)
    assert dataset.fingerprint == table(SALES, "regression").fingerprint
    assert len(dataset.listing.ignored) == count and "line 62" in dataset.listing.ignored[0].what


def test_a_last_row_that_only_sounds_like_a_total_stays(table):
    assert len(table(SALES, "regression", [["Max", 1, 2]]).store) == 61
    assert len(table({"rating": ["good", "average"], **SALES}, "regression").store) == 60


def test_a_total_of_other_columns_is_kept_out_even_if_the_target_is_a_term(table):
    total = np.add(NOISE["u"], NOISE["v"]).round(3)
    assert table({"Total": total, **NOISE, "label": SHUFFLED}).inputs.columns == ["u", "v"]
    dataset = table({**NOISE, "total_bill": total}, "regression", label_column="v")
    assert dataset.inputs.columns == ["u"] and "total of" in dataset.listing.columns[2].note


@pytest.mark.parametrize(
    "cells",
    [
        ["yes" if flag else "no" for flag in FLAGS],
        [f"{flag}-{n % 3}" for n, flag in enumerate(FLAGS)],
        np.add(FLAGS, np.divide(noise(3), 100)),
        [value if flag else "" for flag, value in zip(FLAGS, noise(3), strict=True)],
    ],
)
def test_a_feature_that_gives_the_class_away_is_warned_of(table, cells):
    columns = {"leak": cells, **NOISE, "label": SHUFFLED}
    dataset = table(columns)
    (warning,) = dataset.warnings
    assert "'leak' gives the label away" in warning
    assert table(columns, ignore_columns=["leak"]).warnings == []
    assert table(columns, column_types={"leak": dataset.listing.columns[0].holds}).warnings == []


def test_a_feature_that_gives_the_value_away_is_warned_of(table):
    target = np.array(noise(3))
    for leak in (1.8 * target + 32, np.exp(target)):
        (warning,) = table({"leak": leak, **NOISE, "target": target}, "regression").warnings
        assert "'leak' gives the label away" in warning
    assert (
        table({"near": target + noise(4), **NOISE, "target": target}, "regression").warnings == []
    )


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_clean_tables_draw_no_warning_and_are_read_as_by_the_first_rules(
    tmp_path, dataset_of, load
):
    data = load()
    columns = dict(zip(data.feature_names, data.data.T, strict=True)) | {"target": data.target}
    source = write_table(tmp_path / "t.csv", columns, min(len(data.target), 300))
    dataset = dataset_of(source)
    assert dataset.warnings == [] and dataset.fingerprint == dataset_of(source, rules=1).fingerprint


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"survived": FLAGS, "class": ["First", "Third"], **NOISE}, "survived"),
        ({"PassengerId": range(60), "Survived": FLAGS, **NOISE, "Port": ["S", "C"]}, "Survived"),
        ({"species": SHUFFLED, "island": ["Dream", "Biscoe"], **NOISE, "year": [7, 8]}, "species"),
        ({"sex": ["m", "f"], **NOISE, "bought": FLAGS}, "bought"),
        ({"u": NOISE["u"], "smoker": ["y", "n"], "bought": ["n", "y", "y"]}, "bought"),
        ({"kind": SHUFFLED, **NOISE, "red": [1, 0], "blue": [0, 1]}, "kind"),
    ],
)
def test_a_label_is_guessed_sensibly_with_a_warning(table, columns, label):
    dataset = table(columns)
    (warning,) = dataset.warnings
    assert f"'{label}' is taken as the class" in warning and len(dataset.store) == 60
    confirmed = table(columns, label_column=label)
    assert confirmed.warnings == [] and confirmed.fingerprint == dataset.fingerprint


def test_a_table_of_words_and_numbers_needs_no_header(table):
    dataset = table({"a": ["?", "y", "n"], "b": NOISE["u"], "c": SHUFFLED}, header=False)
    assert len(dataset.store) == 60 and dataset.classes == ["a", "b"]


def test_regression_passes_over_words_and_coordinates_and_reads_currency(table):
    prices = [f"${1000 + n * n:,}" for n in range(60)]
    columns = {"cut": SHUFFLED, "price": prices, "x": noise(1), "y": noise(2), "z": noise(3)}
    dataset = table(columns, "regression")
    assert dataset.targets.values[[0, 59]].tolist() == [1000, 4481]
    with pytest.raises(InputError, match="Set task to classification"):
        table(columns, "regression", label_column="cut")


def test_na_is_a_missing_label_except_among_codes(table):
    dataset = table({**NOISE, "label": ["cat", "dog", "NA", "?"]})
    assert dataset.classes == ["cat", "dog"] and len(dataset.listing.problems) == 30
    assert table({**NOISE, "label": ["EU", "NA", "SA"]}).classes == ["EU", "NA", "SA"]


def test_a_split_column_has_any_name_and_its_test_rows_need_no_label(table):
    dataset = table(
        {**NOISE, "use": ["train", "val", "test"], "label": ["a", "b", "", "b", "a", ""]}
    )
    assert (len(dataset.train), len(dataset.val), dataset.listing.problems) == (20, 20, [])
    assert dataset.listing.ignored[0].what == "20 test rows"


ONE_HOT = {"oak": [1.0, 0.0, 0.0], "ash": [0.0, 1.0, 0.0], "elm": [0.0, 0.0, 1.0]}


def test_one_hot_columns_beside_images_are_the_classes(table, tmp_path):
    stems = [f"im{number}" for number in range(60)]
    for stem in stems:
        write_image(tmp_path / f"{stem}.jpg")
    for name in ("image", "image_id"):
        dataset = table({name: stems, **ONE_HOT})
        assert [dataset.classes[label] for label in dataset.labels] == list(ONE_HOT) * 20
        assert dataset.inputs.are_images and dataset.warnings == []


def test_one_hot_columns_after_features_are_confirmed_by_label_columns(table):
    guessed, told = table(NOISE | ONE_HOT), table(NOISE | ONE_HOT, label_columns=list(ONE_HOT))
    assert "taken as one-hot" in guessed.warnings[0] and told.warnings == []
    assert guessed.fingerprint == told.fingerprint and roles(told)["ash"] == "label"
    with pytest.raises(InputError, match=r"'u' .* holds more than 0 and 1"):
        table(NOISE | ONE_HOT, label_columns=["u", "oak"])
    with pytest.raises(InputError, match="Set task to multilabel"):
        table(NOISE | ONE_HOT | {"old": [0, 1]}, label_columns=["oak", "old"])


@pytest.mark.parametrize(
    ("labels", "task", "other"),
    [
        ({"label": ["ants flower leaf", "ants", "flower leaf"]}, "classification", "multilabel"),
        (ONE_HOT | {"old": [0, 1]}, "classification", "multilabel"),
        ({"label": noise(3)}, "classification", "regression"),
        (
            {"target": [90_000 + 17 * n * n % 7919 for n in range(60)]},
            "classification",
            "regression",
        ),
        ({"target": FLAGS}, "regression", "classification"),
    ],
)
def test_labels_that_suit_another_task_say_so(table, labels, task, other):
    dataset = table(NOISE | labels, task)
    assert dataset.listing.looks_like == other and f"task to {other}" in dataset.warnings[0]


def test_an_id_finds_the_image_of_the_tables_own_split(tmp_path, dataset_of):
    for split in ("train", "test"):
        write_image(tmp_path / split / "1.png")
    for name, split in (("labels.csv", "train"), ("testLabels.csv", "test")):
        dataset = dataset_of(write_table(tmp_path / name, {"id": [1], "label": ["a"]}, 1))
        assert dataset.store.files() == [tmp_path / split / "1.png"]

"""Multi-label data is read rightly in the forms that people write it, and doubts are said."""

import csv
import json

import h5py
import numpy as np
import pytest

from tests.support.datasets import write_image
from workbench_core import InputError
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.reading import reading_of
from workbench_core.spec.experiment.data_options import DataOptions

NAMES = ["ants", "flower", "leaf"]
SPACED = ["Mass", "No Finding", "Pleural Effusion"]
MATRIX = np.array([[row >> bit & 1 for bit in range(3)] for row in range(32)], bool)
FEATURES = np.random.default_rng(0).normal(size=(32, 2)).round(3).tolist()
FILES = [f"{row}.png" for row in range(32)]


def lists(names=NAMES):
    return [[name for name, has in zip(names, row, strict=True) if has] for row in MATRIX]


def flags(no="0", yes="1", names=NAMES):
    return {
        name: np.where(has, yes, no).tolist() for name, has in zip(names, MATRIX.T, strict=True)
    }


def write(path, columns):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def with_features(folder, columns):
    width, height = zip(*FEATURES, strict=True)
    return write(folder / "rows.csv", {"width": width, "height": height, **columns})


def with_images(folder, columns, name="train.csv"):
    for file in FILES:
        write_image(folder / file)
    return write(folder / name, {"filename": FILES, **columns})


def read(source, label_columns=(), **options):
    options = DataOptions(
        source=str(source), validation=0.25, label_columns=tuple(label_columns), **options
    )
    return open_dataset(options, 0, "multilabel")


def assert_right(dataset, names=NAMES):
    assert dataset.classes == names
    np.testing.assert_array_equal(dataset.targets.tags, MATRIX)


@pytest.mark.parametrize(
    ("names", "write_cell"),
    [
        (NAMES, " ".join),
        (["2", "10", "16"], " ".join),
        (SPACED, "|".join),
        (SPACED, ", ".join),
        (SPACED, lambda tags: "".join(f"{tag};" for tag in tags)),
        (SPACED, lambda tags: "|".join(tags) or "NA"),
        (SPACED, repr),
        (["a,b", "it's", "é"], json.dumps),
        (SPACED, lambda tags: str(np.array(tags))),
    ],
)
def test_a_column_of_tags_is_read_however_it_is_written(names, write_cell, tmp_path):
    dataset = read(with_features(tmp_path, {"tags": list(map(write_cell, lists(names)))}))
    assert_right(dataset, names)
    assert dataset.shape == (2,) and dataset.warnings == []
    notes = reading_of(dataset).notes
    assert "Samples with no tags count as having none of the labels. Cases: 4." in notes


@pytest.mark.parametrize("kind", [float, bool])
def test_a_cell_may_hold_a_vector_of_0_and_1(kind, tmp_path):
    cells = [str(row) for row in MATRIX.astype(kind)]
    assert_right(read(with_features(tmp_path, {"labels": cells})), ["0", "1", "2"])


def test_tags_may_be_spread_over_several_columns(tmp_path):
    padded = [[*tags, "", "", ""] for tags in lists(SPACED)]
    columns = {f"tag{place + 1}": [tags[place] for tags in padded] for place in range(3)}
    dataset = read(with_features(tmp_path, columns))
    assert_right(dataset, SPACED)
    assert dataset.warnings == []


def test_the_option_corrects_the_separator(tmp_path):
    table = with_features(tmp_path, {"tags": ["~".join(tags) for tags in lists(SPACED)]})
    assert any("data.tag_separator" in warning for warning in read(table).warnings)
    dataset = read(table, tag_separator="~")
    assert_right(dataset, SPACED)
    assert dataset.warnings == [] and "tag_separator" in reading_of(dataset).options


def test_two_separators_in_one_column_draw_a_warning(tmp_path):
    cells = [",".join(tags) for tags in lists()]
    cells[3] = "ants;flower"
    warnings = read(with_features(tmp_path, {"tags": cells})).warnings
    assert any(warning.startswith("'ants;flower' is taken as one tag") for warning in warnings)


def test_one_name_in_each_cell_looks_like_classification(tmp_path):
    dataset = read(with_features(tmp_path, {"label": [SPACED[row % 3] for row in range(32)]}))
    assert dataset.classes == SPACED and reading_of(dataset).task == "classification"


@pytest.mark.parametrize(
    ("no", "yes"),
    [("0", "1"), ("0.0", "1.0"), ("-1", "1"), ("False", "TRUE"), ("", "x"), ("b'0'", "b'1'")],
)
def test_columns_of_flags_beside_images_are_the_labels(no, yes, tmp_path):
    dataset = read(with_images(tmp_path, flags(no, yes)))
    assert_right(dataset)
    assert dataset.inputs.are_images and dataset.warnings == []


def test_a_label_may_have_the_name_of_an_id(tmp_path):
    names = ["person", "name", "index"]
    assert_right(read(with_images(tmp_path, flags(names=names))), names)


def test_flags_are_preferred_to_one_class_and_need_not_come_last(tmp_path):
    dataset = read(with_features(tmp_path, flags() | {"class": ["a", "b"] * 16}))
    assert_right(dataset)
    assert "data.label_columns" in dataset.warnings[0]


def test_tags_that_spill_out_of_their_cell_are_refused(tmp_path):
    table = with_images(tmp_path, {"tags": map(",".join, lists())})
    assert_right(read(table))
    table.write_text(table.read_text().replace('"', ""))
    with pytest.raises(InputError, match=r"line 5 has more cells .* in quotes"):
        read(table)


def test_binary_features_are_never_silently_taken_as_labels(tmp_path):
    smoker = {"smoker": [row % 5 == 0 for row in range(32)]}
    table = with_features(tmp_path, smoker | flags())
    (warning,) = read(table).warnings
    assert "'smoker'" in warning and "data.label_columns" in warning
    dataset = read(table, label_columns=NAMES)
    assert_right(dataset)
    assert dataset.shape == (3,) and dataset.warnings == []
    numbered = ["Class1", "Class2", "Class3"]
    dataset = read(with_features(tmp_path, smoker | flags(names=numbered)))
    assert_right(dataset, numbered)
    assert dataset.shape == (3,) and dataset.warnings == []


def test_a_table_of_nothing_but_flags_is_refused_until_the_labels_are_named(tmp_path):
    table = write(tmp_path / "rows.csv", {"wet": [0, 1, 1, 1] * 8, **flags()})
    with pytest.raises(InputError, match=r"data\.label_columns"):
        read(table)
    assert_right(read(table, label_columns=NAMES))


def test_unsure_and_empty_cells_are_said_and_a_blank_row_is_left_out(tmp_path):
    columns = flags()
    columns["ants"][0], columns["leaf"][1] = "-1", ""
    for cells in columns.values():
        cells[31] = ""
    table = with_images(tmp_path, columns)
    dataset = read(table)
    np.testing.assert_array_equal(dataset.targets.tags, MATRIX[:31])
    assert [problem.reason for problem in dataset.listing.problems] == ["no label"]
    assert len(dataset.warnings) == 2 and all("counts as 0" in each for each in dataset.warnings)
    assert read(table, label_columns=NAMES).warnings == []


def test_a_label_that_is_not_0_or_1_is_refused_with_its_line(tmp_path):
    columns = flags()
    columns["leaf"][2] = "0.7"
    with pytest.raises(InputError, match=r"line 4: '0.7' in the column 'leaf' is not 0 or 1"):
        read(with_features(tmp_path, columns), label_columns=NAMES)


@pytest.mark.parametrize("options", [{}, {"label_columns": NAMES}])
def test_columns_that_repeat_or_count_the_labels_are_no_features(options, tmp_path):
    columns = {"tags": [" ".join(tags) for tags in lists()], "n": MATRIX.sum(axis=1), **flags()}
    dataset = read(with_features(tmp_path, columns), **options)
    assert_right(dataset)
    assert dataset.shape == (2,) and dataset.warnings == []


def test_test_rows_without_any_tag_are_unlabelled(tmp_path):
    cells = ["|".join(tags) for tags in lists()[:24]] + [""] * 8
    dataset = read(with_features(tmp_path, {"tags": cells, "split": ["train"] * 24 + ["test"] * 8}))
    assert len(dataset.test) == 0 and len(dataset.store) == 24
    assert [each.what for each in dataset.listing.ignored] == ["8 test rows"]


def test_an_image_with_a_row_for_each_tag_is_one_sample(tmp_path):
    with_images(tmp_path, {})
    pairs = [(file, tag) for file, tags in zip(FILES, lists(), strict=True) for tag in tags or [""]]
    files, tags = zip(*pairs, strict=True)
    dataset = read(write(tmp_path / "train.csv", {"image": files, "label": tags}))
    assert_right(dataset)
    assert dataset.warnings == [] and reading_of(dataset).task == "multilabel"


def test_a_kaggle_folder_is_read_by_its_table(tmp_path):
    for file in FILES:
        write_image(tmp_path / "train-jpg" / f"train_{file}")
    names = [f"train_{row}" for row in range(32)]
    write(tmp_path / "train.csv", {"image_name": names, "tags": map(" ".join, lists())})
    write(tmp_path / "sample_submission.csv", {"image_name": ["test_0"], "tags": ["ants"]})
    assert_right(read(tmp_path))


def test_a_roboflow_export_keeps_its_splits(tmp_path):
    for split in ("train", "valid"):
        (tmp_path / split).mkdir()
        with_images(tmp_path / split, flags(" 0", " 1", [" b", " a", " c"]), "_classes.csv")
    dataset = read(tmp_path)
    assert dataset.classes == ["b", "a", "c"] and dataset.warnings == []
    for samples in (dataset.train, dataset.val):
        np.testing.assert_array_equal(dataset.targets.tags[samples], MATRIX)


def test_sources_are_joined_by_the_names_of_their_tags(tmp_path):
    first = with_features(tmp_path / "a", {"tags": map("|".join, lists())})
    second = with_features(tmp_path / "b", {"tags": map("|".join, lists(["bee", "leaf", "ants"]))})
    dataset = open_dataset(DataOptions(source=(str(first), str(second))), 0, "multilabel")
    assert dataset.classes == ["ants", "bee", "flower", "leaf"]
    np.testing.assert_array_equal(dataset.targets.tags[:32, [0, 2, 3]], MATRIX)
    np.testing.assert_array_equal(dataset.targets.tags[32:, [1, 3, 0]], MATRIX)


def test_groups_stay_together_and_a_changed_tag_changes_the_fingerprint(tmp_path):
    columns = {"tags": ["|".join(tags) for tags in lists()], "patient": np.arange(32) // 4}
    dataset = read(with_features(tmp_path, columns), group_by="patient")
    assert len(dataset.val) and not {*dataset.train // 4} & {*dataset.val // 4}
    columns["split"] = ["train", "val"] * 16
    before = read(with_features(tmp_path, columns)).fingerprint
    columns["tags"][0] = "leaf"
    assert read(with_features(tmp_path, columns)).fingerprint != before


def test_arrays_hold_a_matrix_of_0_and_1(tmp_path):
    np.savez(tmp_path / "a.npz", x=FEATURES, y=2.0 * MATRIX - 1, classes=NAMES)
    assert_right(read(tmp_path / "a.npz"))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(images=np.full((32, 8, 8), 200, np.uint8), labels=MATRIX)
    assert_right(read(tmp_path / "a.h5"), ["0", "1", "2"])
    np.savez(tmp_path / "b.npz", x=FEATURES, y=np.arange(32) % 3)
    with pytest.raises(InputError, match=r"not all 0 or 1.* task to classification"):
        read(tmp_path / "b.npz")

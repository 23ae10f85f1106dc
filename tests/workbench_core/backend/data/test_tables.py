"""CSV and TSV files, in the many ways that people save them."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.datasets import write_image
from workbench_core import InputError
from workbench_core.backend.data.formats.text import MAX_BYTES

PATHS = "path,label\nimg/007.jpg,cat\nimg/8.jpg,犬\nimg/9.jpg,cat\n"
NUMBERS = "width,height,label\n1.5,2000.25,a\n-0.25,3,b\n7,1e3,a\n"
VALUES = [[1.5, 2000.25], [-0.25, 3], [7, 1000]]
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "windows": lambda text: text.replace("\n", "\r\n").replace("/", "\\").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "sep line": lambda text: ("sep=|\n" + text.replace(",", "|")).encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n,,\n\n")).encode(),
    "title": lambda text: ("My data, final\n\n" + text).encode(),
    "padded title": lambda text: ("Export,,,\n" + text.replace("\n", ",,\n")).encode(),
    "spaces": lambda text: text.replace(",", " , ").encode(),
    "no header": lambda text: text.partition("\n")[2].encode(),
    "two exports": lambda text: (text + text.partition("\n")[0]).encode(),
    "pandas index": lambda text: "".join(
        f"{i - 1 if i else ''},{row}\n" for i, row in enumerate(text.splitlines())
    ).encode(),
}


@pytest.fixture
def table(tmp_path, dataset_of):
    for name in ("007", "8", "9"):
        write_image(tmp_path / "img" / f"{name}.jpg")

    def table(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return dataset_of(tmp_path / "t.csv", **options)

    return table


def files(dataset):
    return [dataset.store.name(i).rpartition("img/")[2] for i in range(len(dataset.store))]


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_read_however_it_was_saved(table, way):
    pictures = table(SAVED[way](PATHS))
    assert files(pictures) == ["007.jpg", "8.jpg", "9.jpg"] and not pictures.listing.problems
    assert (pictures.classes, pictures.labels.tolist()) == (["cat", "犬"], [0, 1, 0])
    numbers = table(SAVED[way](NUMBERS))
    assert numbers.store.array.tolist() == VALUES and numbers.labels.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "cell",
    ["007", "007.JPG", "./img/007.jpg", r"C:\Users\me\set\img\007.jpg", "/old/place/007.jpg"],
)
def test_a_file_is_found_by_its_id_or_another_machines_path(table, cell):
    assert files(table(f"id,label\n{cell},a\n8,b\n".encode("utf-8-sig"))) == ["007.jpg", "8.jpg"]


def test_a_missing_file_is_never_replaced_by_its_namesake(table, tmp_path):
    write_image(tmp_path / "other" / "1.jpg")
    write_image(tmp_path / "other" / "8.jpg")
    dataset = table(PATHS + "img/1.jpg,cat\n8.jpg,cat\n")
    missing, doubtful = dataset.listing.problems
    assert "no such image" in missing.reason and "line 5" in missing.reason
    assert "could be" in doubtful.reason and len(dataset.store) == 3


@pytest.mark.parametrize(
    "text",
    [
        "w;h;label\n1,5;2000,25;a\n-0,25;3;b\n7;1000;a\n",
        "w;h;label\n1,5;2.000,25;a\n−0,25;3;b\n7;1\u00a0000;a\n",
        'w,h,label\n"1,5","2000,25",a\n"-0,25",3,b\n7,1000,a\n',
        'w,h,label\n1.5,"2,000.25",a\n-.25,3,b\n7,"1,000",a\n',
        "1,5;2000,25;a\n-0,25;3;b\n7;1000;a\n",
    ],
)
def test_decimal_commas_and_grouped_digits_are_parsed(table, text):
    assert table(text).store.array.tolist() == VALUES


@given(
    st.lists(
        st.lists(st.floats(-1e6, 1e6, width=32), min_size=3, max_size=3), min_size=2, max_size=6
    ),
    st.sampled_from(",;\t|"),
    st.text('ab ,;"é', min_size=1).map(lambda text: f"<{text}>"),
)
def test_whatever_pythons_csv_writes_is_read_back(table, rows, delimiter, label):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["a", "b", "c", "class"], *([*r, label] for r in rows)]
    )
    dataset = table(text.getvalue(), decimal=".")
    assert dataset.store.array.tolist() == rows and dataset.classes == [label]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("w;label\n1,234;a\n5,678;b\n", "line 2: '1,234' could be a decimal or thousands"),
        ("w,label\n1,5,a\n2,5,b\n", "decimal commas"),
        ("path,breed,owner\nimg/8.jpg,a,b\n", "Set data.label_column"),
        ("path,label\nimg/8.jpg,café\n".encode("cp1252"), "line 2, is not UTF-8"),
        ('path,label\nimg/8.jpg,"cat\nimg/9.jpg,a\nimg/9.jpg,b\nimg/9.jpg,c\n', "quotation marks"),
        ("path,label\nnone.jpg,a\n", "no usable rows.*none.jpg"),
        ("path,label\n", "no usable rows"),
        ("", "no table"),
        (b"PK\x03\x04", "Save it as CSV"),
    ],
)
def test_what_cannot_be_read_names_the_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_a_table_over_the_limit_is_refused_unread(tmp_path, dataset_of):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="512 MiB"):
        dataset_of(tmp_path / "t.csv")


def test_rows_without_a_label_or_with_extra_cells_are_named_and_left_out(table):
    dataset = table(NUMBERS + "NA,1,a\n1,2,\n1,2,a,extra\n")
    reasons = {problem.path[-6:]: problem.reason for problem in dataset.listing.problems}
    assert reasons == {
        "line 6": "no label",
        "line 7": "4 cells, not 3",
    }


def test_a_guessed_class_column_and_lookalike_classes_are_pointed_out(table):
    dataset = table("w,kind\n１．５,cat\n#DIV/0!,cat\n2,Cat.\n")
    assert dataset.store.array.tolist() == [[1.5], [1.75], [2]]
    assert "separate classes" in dataset.warnings[0] and "'kind' is taken" in dataset.warnings[1]


def test_a_split_column_and_named_columns_are_used(table):
    text = "path,Breed,owner,split\nimg/8.jpg,a,x,TRAIN\nimg/9.jpg,b,x,valid\n"
    dataset = table(text, label_column="breed", group_by="owner")
    assert (dataset.classes, dataset.val.tolist()) == (["a", "b"], [1])
    assert "owner 'x' in training and outside it" in dataset.warnings[-1]


def test_an_mlp_learns_from_features_of_any_scale(tmp_path, fit):
    points = np.random.default_rng(0).normal(size=(400, 2))
    rows = [f"{i},{1e4 * x + 1e6},{y / 1e3},{int(x > y)}" for i, (x, y) in enumerate(points)]
    (tmp_path / "t.csv").write_text("\n".join(["id,x1,x2,outcome", *rows]))
    run = fit({"data.source": tmp_path / "t.csv", "model.source": "mlp", "train.epochs": 5})
    assert run.metrics["val/accuracy"] > 0.9 and run.weights()["hidden1.weight"].shape[1] == 2


def test_a_missing_folder_is_not_read_from_its_sibling(table):
    dataset = table("path,label\nimg/8.jpg,a\nval/8.jpg,b\nval/9.jpg,b\n")
    assert files(dataset) == ["8.jpg"] and len(dataset.listing.problems) == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,y,activity\n1,2,a\n3,4,b\n", {}),
        ("category,p,q,outcome\n7,1,2,a\n8,3,4,b\n", {"ignore_columns": ["category"]}),
        ("filename,p,q,label\nu.wav,1,2,a\nv.wav,3,4,b\n", {"ignore_columns": ["filename"]}),
        ("400,410,variety\n1,2,a\n3,4,b\n", {"label_column": "variety"}),
        ("400,410,variety\n" + "1,2,a\n3,4,b\n" * 3, {}),
    ],
)
def test_the_right_columns_are_features(table, text, options):
    dataset = table(text, **options)
    assert dataset.classes == ["a", "b"] and dataset.store.array[:2].tolist() == [[1, 2], [3, 4]]


def test_masks_are_not_taken_for_the_images_and_na_is_pointed_out(table):
    dataset = table("mask,image,label\nimg/8.jpg,img/9.jpg,NA\n")
    assert files(dataset) == ["9.jpg"] and "marks a missing label" in dataset.warnings[0]
    with pytest.raises(InputError, match="several columns of images"):
        table("left,right,label\nimg/8.jpg,img/9.jpg,a\n")

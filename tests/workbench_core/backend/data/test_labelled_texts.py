"""Reading labelled texts from tables and class folders, and new texts to predict."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.inputs.base import SavedInputs
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.reading import reading_of
from workbench_core.backend.data.sources.texts.token_rows import TokenRows
from workbench_core.backend.data.task_guess import other_task
from workbench_core.backend.data.text.built_in import Bytes
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress

TASK = "text_classification"
ROWS = [
    ('She said "never again", and left.', "bad"),
    ("A fine film.\nIt has two lines, too.", "good"),
    ("Очень скучный и длинный фильм", "bad"),
    ("这部电影非常好看", "good"),
    ("Not worth it; the end drags", "bad"),
    ("I would see it twice 😀", "good"),
]


def write_csv(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def opened(source, **options):
    sources = tuple(map(str, source)) if isinstance(source, list) else str(source)
    return open_dataset(DataOptions(source=sources, **{"validation": 0.0} | options), 0, TASK)


def pairs(dataset, split="train"):
    return [
        (dataset.listing.cells_of(index)[0].text, dataset.targets.class_name(index))
        for index in dataset.splits[split]
    ]


def write_as(path):
    header = ("review", "verdict")
    records = [dict(zip(header, row, strict=True)) for row in ROWS]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in (header, *ROWS):
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=2))
    else:
        write_csv(path, [header, *ROWS], delimiter="\t" if path.suffix == ".tsv" else ",")
    return path


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "parquet", "jsonl", "json"])
def test_every_format_gives_the_same_texts(tmp_path, ending):
    path = write_as(tmp_path / f"reviews.{ending}")
    dataset = opened(path, tokenizer="bytes")
    assert pairs(dataset) == ROWS
    assert [dataset.inputs.view(dataset.read(each)).cells[0].text for each in range(6)] == [
        text for text, _ in ROWS
    ]
    assert [(each.name, each.role) for each in reading_of(dataset).columns] == [
        ("review", "feature"),
        ("verdict", "label"),
    ]
    assert not dataset.warnings
    assert other_task(path, DataOptions(), "classification", ignore_progress) == TASK


def test_a_tsv_without_header_or_quoting_loses_no_row(tmp_path):
    rows = [('"Never closed, this one', "text"), ("See you at noon", "ham")]
    rows += [('Call now, or "else', "text"), ("Are you there yet", "ham"), ("Win a prize", "text")]
    path = tmp_path / "sms.tsv"
    path.write_text("".join(f"{label}\t{text}\n" for text, label in rows))
    assert pairs(opened(path)) == rows


def test_fasttext_files_are_read_by_their_labels(tmp_path):
    rows = [(text, label) for text, label in ROWS if "\n" not in text]
    lines = [f"__label__{label} {text}\n" for text, label in rows]
    write_files(tmp_path, {"films.train": "".join(lines[:3]), "films.valid": "".join(lines[3:])})
    dataset = opened(tmp_path)
    assert (pairs(dataset), pairs(dataset, "val")) == (rows[:3], rows[3:])
    new = write_files(tmp_path, {"new.txt": "".join(lines)}) / "new.txt"
    assert new_texts(restored(dataset), new) == [text for text, _ in rows]


def test_a_table_needs_no_ending(tmp_path):
    path = write_csv(tmp_path / "Collection", [("text", "label"), *ROWS])
    assert pairs(opened(path)) == ROWS
    assert other_task(path, DataOptions(), "classification", ignore_progress) == TASK


def test_split_tables_may_lie_in_a_subfolder_of_any_name(tmp_path):
    for name, rows in (("train", ROWS[:4]), ("test", ROWS[4:]), ("unsupervised", ROWS)):
        write_csv(tmp_path / "plain_text" / f"{name}-0-of-1.csv", [("text", "label"), *rows])
    dataset = opened(tmp_path)
    assert (pairs(dataset), pairs(dataset, "test")) == (ROWS[:4], ROWS[4:])
    assert [each.what for each in dataset.listing.ignored] == ["unsupervised-0-of-1.csv"]


def test_a_text_is_never_taken_for_a_comment_or_a_total(tmp_path):
    inputs = restored(opened(write_as(tmp_path / "a.csv")))
    texts = ["A fine film", "#Monday is here again", "Not for me", "Total"]
    path = write_csv(tmp_path / "new.csv", [("review", "verdict"), *((t, "") for t in texts)])
    assert new_texts(inputs, path) == texts


def test_a_poem_with_a_comma_in_each_line_is_one_text(tmp_path):
    poem = ("One, two\nThree, four\nFive, six\nSeven", "good")
    alone = write_csv(tmp_path / "a.csv", [("text", "label"), poem, *ROWS])
    with pytest.raises(InputError, match="quotation marks"):
        opened(alone)  # Two stray marks would look the same.
    assert pairs(opened(alone, quoted_cells="yes"))[0] == poem
    among_others = write_csv(tmp_path / "b.csv", [("text", "label"), *ROWS * 3, poem])
    assert pairs(opened(among_others))[-1] == poem


def test_accents_and_line_endings_are_brought_to_one_form(tmp_path):
    write_files(tmp_path, {"a/1.txt": "tre\u0300s\r\nbien", "b/2.txt": "tr\u00e8s\nbien"})
    assert [text for text, _ in pairs(opened(tmp_path))] == ["tr\u00e8s\nbien"] * 2


def test_empty_texts_and_missing_labels_are_bad_samples(tmp_path):
    rows = [("text", "label"), *ROWS, ("  ", "good"), ("Nobody judged this one", "")]
    dataset = opened(write_csv(tmp_path / "a.csv", rows))
    assert pairs(dataset) == ROWS
    assert [(each.path[-7:].strip(), each.reason) for each in dataset.listing.problems] == [
        ("line 9", "the text is empty"),
        ("line 10", "no label"),
    ]


def test_columns_that_could_be_mistaken_must_be_named(tmp_path):
    rows = [
        (text, f"{text} and so on", label, index % 3) for index, (text, label) in enumerate(ROWS)
    ]
    path = write_csv(tmp_path / "a.csv", [("pros", "cons", "mood", "stars"), *rows])
    with pytest.raises(InputError, match=r"data\.text_column to one of: 'pros'.* 'cons'"):
        opened(path)
    with pytest.raises(InputError, match=r"data\.label_column to one of: 'mood'.* 'stars'"):
        opened(path, text_column="pros")
    assert pairs(opened(path, text_column="pros", label_column="mood")) == ROWS


def test_a_second_column_of_sentences_is_pointed_out(tmp_path):
    rows = [(f"A title for {text}", text, label) for text, label in ROWS]
    dataset = opened(write_csv(tmp_path / "a.csv", [("title", "text", "label"), *rows]))
    assert pairs(dataset) == ROWS
    assert "does not see 'title'" in dataset.warnings[0]


@pytest.mark.parametrize(
    "test_rows", [[("text",), ("No label, here",)], [("text", "label"), ("Hm", -1)]]
)
def test_a_folder_has_a_table_for_each_split(tmp_path, test_rows):
    write_csv(tmp_path / "data" / "train.csv", [("text", "label"), *ROWS[:4]])
    write_csv(tmp_path / "data" / "dev.csv", [("label", "text"), *(row[::-1] for row in ROWS[4:])])
    write_csv(tmp_path / "data" / "test.csv", test_rows)
    dataset = opened(tmp_path)
    assert (pairs(dataset), pairs(dataset, "val"), len(dataset.test)) == (ROWS[:4], ROWS[4:], 0)
    assert "test.csv" in dataset.listing.ignored[0].what
    assert not dataset.inputs.tokenizer.missing("never again")
    assert dataset.inputs.tokenizer.missing("twice")  # Only validation has it.


def test_groups_and_copies_stay_in_one_split(tmp_path):
    rows = [(f"Text number {each % 20}", "ab"[each % 2], each % 5) for each in range(60)]
    path = write_csv(tmp_path / "a.csv", [("text", "label", "author"), *rows])
    for options, column in (({}, 0), ({"group_by": "author"}, 2)):
        dataset = opened(path, validation=0.3, **options)
        train, val = (
            {rows[each][column] for each in split} for split in (dataset.train, dataset.val)
        )
        assert train and val and not train & val


def test_the_audit_finds_copies_across_splits_but_not_texts_that_are_cut_alike(tmp_path):
    rows = [(text, label, "train") for text, label in ROWS]
    rows += [(*ROWS[4], "test"), ("I would see it never", "bad", "test")]
    path = write_csv(tmp_path / "a.csv", [("text", "label", "split"), *rows])
    report = audit(opened(path, context=4), ignore_progress)
    assert [[copy.split for copy in leak] for leak in report.leaks] == [["train", "test"]]
    assert any("cut at data.context" in warning for warning in report.warnings)


def test_truncation_is_counted_and_spares_special_tokens():
    tokenizer = Bytes(classifying=True)
    tokenizer.prefix_ids, tokenizer.suffix_ids = (1,), (2,)
    rows = TokenRows(["ab", "abcd", "abcdef", "abcdefgh"], list("wxyz"), tokenizer, 6)
    assert rows.read(0, 0).tolist() == [1, 97, 98, 2, 256, 256]
    assert rows.read(3, 0).tolist() == [1, 97, 98, 99, 100, 2]
    np.testing.assert_array_equal(rows.stacked((6,)), [rows.read(each, 0) for each in range(4)])
    (warning,) = rows.truncation_warnings()
    assert "2 of 4 texts (50.0%)" in warning
    assert "30.0% of all tokens" in warning
    with pytest.raises(InputError, match="special tokens"):
        TokenRows(["ab"], ["w"], tokenizer, 2)


@pytest.fixture
def imdb(tmp_path):
    texts = {
        f"aclImdb/{split}/{label}/{number}_7.txt": f"{label} {split} review {number}\r\nof it"
        for split in ("train", "test")
        for label in ("neg", "pos")
        for number in range(6)
    }
    texts |= {"aclImdb/README": "About", "aclImdb/train/urls_pos.txt": "a list"}
    texts |= {"aclImdb/train/unsup/0_0.txt": "Unknown", "aclImdb/train/pos/empty.txt": "\n"}
    return write_files(tmp_path, texts | {"aclImdb/train/neg/old.txt": "café".encode("cp1252")})


def test_split_folders_are_read_without_unlabelled_and_loose_files(imdb):
    dataset = opened(imdb)
    assert (dataset.classes, len(dataset.train), len(dataset.test)) == (["neg", "pos"], 12, 12)
    assert pairs(dataset, "test")[-1] == ("pos test review 5\nof it", "pos")
    ignored = " ".join(each.what for each in dataset.listing.ignored)
    assert all(name in ignored for name in ("README", "urls_pos.txt", "train/unsup"))
    old, empty = dataset.listing.problems
    assert "not UTF-8" in old.reason
    assert empty.path.endswith("empty.txt")
    assert dataset.corrections.names.name(0) == "aclImdb/test/neg/0_7.txt"
    assert other_task(imdb, DataOptions(), "classification", ignore_progress) == TASK


def test_files_of_an_older_encoding_need_it_named(tmp_path):
    texts = {"dev/1": "très bien", "sales/2": "déçu"}
    write_files(tmp_path, {name: text.encode("cp1252") for name, text in texts.items()})
    with pytest.raises(InputError, match=r"data\.encoding"):
        opened(tmp_path)
    assert pairs(opened(tmp_path, encoding="cp1252")) == [("très bien", "dev"), ("déçu", "sales")]


def test_a_table_and_a_folder_are_joined_by_class_name(tmp_path):
    folder = write_files(tmp_path / "more", {"good/1.txt": "Yes", "fair/2.txt": "So so"})
    dataset = opened([write_as(tmp_path / "a.csv"), folder])
    assert pairs(dataset) == [*ROWS, ("So so", "fair"), ("Yes", "good")]


def test_a_table_of_features_with_names_in_it_is_not_taken_for_texts(tmp_path):
    rows = [(f"Mr. John Smith the {each}th", 20 + each, each % 3, each % 2) for each in range(30)]
    path = write_csv(tmp_path / "a.csv", [("passenger", "age", "deck", "label"), *rows])
    assert other_task(path, DataOptions(), "classification", ignore_progress) is None


@pytest.mark.parametrize(
    "endings",
    [
        [", and it goes on."],
        [", said the cat.", ", said the dog."],
        [each for letter in "abcdefghij" for each in (f", and {letter} came too", "", "")],
    ],
    ids=["alike", "recurring", "some-commas"],
)
def test_sentences_with_a_comma_are_a_corpus_and_no_table(tmp_path, endings):
    lines = "".join(f"This is line {each}{endings[each % len(endings)]}\n" for each in range(30))
    path = write_files(tmp_path, {"a.txt": lines}) / "a.txt"
    assert other_task(path, DataOptions(), "classification", ignore_progress) == "language_model"


def test_classification_points_a_table_of_texts_to_this_task(tmp_path):
    rows = [(text, 20 + index, label) for index, (text, label) in enumerate(ROWS)]
    path = write_csv(tmp_path / "a.csv", [("text", "age", "label"), *rows])
    listing = reader_of("classification").read(path, DataOptions(), ignore_progress)
    assert listing.looks_like == TASK


def restored(dataset):
    details = json.loads(json.dumps(dataset.details))
    return reader_of(TASK).restore_inputs(SavedInputs(dataset.shape, [], details))


def new_texts(inputs, path):
    return [each.text for each in inputs.find_new(path, DataOptions(), [], ignore_progress)]


def test_new_texts_are_encoded_as_in_training(tmp_path):
    dataset = opened(write_as(tmp_path / "a.csv"), context=5)
    inputs = restored(dataset)
    samples = inputs.find_new(tmp_path / "a.csv", dataset.options, [], ignore_progress)
    for index, sample in enumerate(samples):
        np.testing.assert_array_equal(sample.read()[0], dataset.read(index))
    assert samples[0].warnings == tuple(dataset.warnings)

    short, empty = inputs.samples_of_text({"a": "fine zebra", "b": " "}, dataset.options)
    assert inputs.to_tensor(short.read()[0][None], None).shape == (1, 2)
    assert "'zebra'" in short.warnings[0]
    with pytest.raises(BadSample, match="empty"):
        empty.read()


def test_new_texts_come_from_lines_folders_and_tables(tmp_path, imdb):
    from_files = restored(opened(imdb))
    from_table = restored(opened(write_as(tmp_path / "a.csv")))
    new = write_files(tmp_path / "new", {"a.txt": "One, two\n\nThree\n", "b/c.txt": "Four"})
    assert new_texts(from_table, new / "a.txt") == ["One, two", "Three"]
    assert new_texts(from_files, new / "a.txt") == ["One, two\n\nThree"]
    assert new_texts(from_table, new) == ["One, two\n\nThree", "Four"]

    write_files(tmp_path, {"one.csv": 'review\nGood, I think\n"Bad, I ""know"""\n'})
    assert new_texts(from_table, tmp_path / "one.csv") == ["Good, I think", 'Bad, I "know"']
    write_files(tmp_path, {"bare.csv": "Good, I think\nBad, I know\nSo so\n"})
    assert new_texts(from_table, tmp_path / "bare.csv") == ["Good, I think", "Bad, I know", "So so"]
    path = write_csv(tmp_path / "ids.csv", [("id", "note", "review"), (7, "a b c d", "Fine")])
    (sample,) = from_table.find_new(path, DataOptions(), [], ignore_progress)
    assert (sample.text, sample.id) == ("Fine", ("id", "7"))


def test_toy_reviews_cannot_be_told_by_counting_words():
    dataset = opened("toy-reviews", validation=0.2)
    counts = np.zeros((len(dataset.store), dataset.details["vocabulary_size"]))
    for index, row in enumerate(dataset.store.stacked(dataset.shape)):
        np.add.at(counts[index], row, 1)
    signs = 2 * dataset.labels - 1
    weights = np.linalg.lstsq(counts[dataset.train], signs[dataset.train], rcond=None)[0]
    assert np.mean(np.sign(counts[dataset.val] @ weights) == signs[dataset.val]) < 0.7
    assert np.bincount(dataset.labels).tolist() == [1500, 1500]
    assert dataset.store.lengths().max() > 10 * dataset.store.lengths().min()


def test_texts_and_labels_may_lie_in_two_files(tmp_path):
    files = {
        "train_text.txt": "#what a day, really\r\n\r\nit goes\u2028on and on\r\nso very glad\r\n",
        "train_labels.txt": "1\n0\n0\n1\n\n",
        "val_text.txt": '"no" is all I say',
        "val_labels.txt": "0",
        "test_text.txt": "nobody labelled this",
        "mapping.txt": "0\tslight anger\n1\tjoy",
    }
    dataset = opened(write_files(tmp_path, files))
    assert pairs(dataset) == [
        ("#what a day, really", "joy"),
        ("it goes\u2028on and on", "slight anger"),
        ("so very glad", "joy"),
    ]
    assert pairs(dataset, "val") == [('"no" is all I say', "slight anger")]
    assert [each.what for each in dataset.listing.ignored] == ["test_text.txt"]
    assert other_task(tmp_path, DataOptions(), "classification", ignore_progress) == TASK
    with pytest.raises(InputError, match=r"has 4 lines, and train_labels\.txt has 3"):
        opened(write_files(tmp_path, {"train_labels.txt": "1\n0\n1"}))


def test_a_list_of_the_classes_is_no_file_of_labels(tmp_path):
    write_csv(tmp_path / "train.txt", [("text", "label"), *ROWS])
    assert pairs(opened(write_files(tmp_path, {"labels.txt": "bad\ngood\n"}))) == ROWS

"""Sentence pairs, as Tatoeba, pandas, R, Excel and Hugging Face save them."""

import csv
import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core import InputError
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.sources.sentences import recognises
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress

PAIRS = [
    ("Good morning.", "Buenos días."),
    ('"Go," he said.', "«Ve», dijo."),
    ("Yes, please.", "Sí, por favor."),
    ('"Stop!"', '"¡Alto!"'),
    ("It is 5.", "Son las 5."),
    ("Thanks", "Gracias"),
]
CREDIT = "CC-BY 2.0 (France) Attribution: example.org #1 (a)"


def tabs(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def numbered(rows):
    return [(number, *row) for number, row in enumerate(rows)]


def as_r_writes(rows):
    quoted = [['"' + cell.replace('"', '\\"') + '"' for cell in row] for row in rows]
    return tabs([quoted[0], *((number + 1, *row) for number, row in enumerate(quoted[1:]))])


SAVED = {
    "plain.tsv": tabs(PAIRS),
    "credits.txt": tabs((*pair, CREDIT) for pair in PAIRS),
    "tatoeba.csv": tabs((n, a, 900 + n, b) for n, a, b in numbered(PAIRS)),
    "row numbers.tsv": tabs(numbered(PAIRS)),
    "codes.tsv": tabs((f"s-{n:03}", "eng", a, "spa", b) for n, a, b in numbered(PAIRS)),
    "score last.tsv": tabs((a, b, n / 7) for n, a, b in numbered(PAIRS)),
    "pandas.tsv": written([("", "left", "right"), *numbered(PAIRS)], delimiter="\t"),
    "all quoted.tsv": written(numbered(PAIRS), delimiter="\t", quoting=csv.QUOTE_NONNUMERIC),
    "r.tsv": as_r_writes([("en", "es"), *PAIRS]),
    "kaggle.csv": written([("English words/sentences", "Spanish words/sentences"), *PAIRS]),
    "corpus.csv": written(
        [("source", "english_sentence", "spanish_sentence"), *(("ted", *pair) for pair in PAIRS)]
    ),
    "target first.csv": written([("target", "source"), *((b, a) for a, b in PAIRS)]),
    "semicolons.txt": written(PAIRS, delimiter=";"),
    "title.tsv": "My pairs\t\n\n" + tabs([("id", "en", "es"), *numbered(PAIRS)]),
    "one known name.tsv": tabs(
        [("id", "x", "y"), *((f"a{n}", a, b) for n, a, b in numbered(PAIRS))]
    ),
    "two exports.tsv": tabs([("en", "es"), *PAIRS[:3], ("en", "es"), *PAIRS[3:]]),
}


@pytest.fixture
def pairs(tmp_path):
    def pairs(text, name="pairs.tsv", seed=0, **options):
        if text is not None:
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        table = {"source": str(tmp_path / name), **options}
        return open_dataset(DataOptions.parse(table, "data"), seed, "translation")

    return pairs


def texts(dataset):
    sentences = [dataset.inputs.view(row).cells[0].text for row in dataset.store.array]
    return list(zip(sentences, dataset.targets.texts, strict=True))


@pytest.mark.parametrize("name", SAVED)
def test_pairs_are_read_however_they_were_saved(pairs, tmp_path, name):
    dataset = pairs(SAVED[name], name)
    assert texts(dataset) == PAIRS
    assert not dataset.warnings and not dataset.listing.problems
    assert recognises(tmp_path / name) == (name != "score last.tsv")


def test_pairs_are_read_from_a_workbook_from_parquet_and_in_a_named_encoding(pairs, tmp_path):
    book = openpyxl.Workbook()
    for row in [("No.", "English", "Spanish"), *numbered(PAIRS)]:
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    nested = [{"id": str(n), "translation": {"en": a, "es": b}} for n, a, b in numbered(PAIRS)]
    pq.write_table(pa.Table.from_pylist(nested), tmp_path / "p.parquet")
    assert texts(pairs(None, "p.xlsx")) == texts(pairs(None, "p.parquet")) == PAIRS
    with pytest.raises(InputError, match=r"line 1, is not UTF-8.*data\.encoding") as refusal:
        pairs(tabs(PAIRS).encode("cp1252"))
    assert refusal.value.key == "data.encoding"
    assert texts(pairs(None, encoding="cp1252")) == PAIRS


@given(st.lists(st.text('ab ",\t\n', max_size=6).map(lambda text: f"a{text}b"), min_size=6))
def test_whatever_pythons_csv_writes_with_tabs_is_read_back(pairs, sentences):
    rows = [("source", "target"), *PAIRS, *zip(sentences, reversed(sentences), strict=True)]
    expected = [tuple(" ".join(cell.split()) for cell in row) for row in rows[1:]]
    assert texts(pairs(written(rows, delimiter="\t"))) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [('"Stop!"', '"¡Alto!"'), ("Hi.", "Hola.")],
        [('"Hi." "Bye."', '"你好。""再见。"'), ("Hi.", "Hola.")],
        [("He began:", '"Empezó'), ("and ended.", 'y acabó."'), ("Hi.", "Hola.")],
        [('"He began', 'empezó"'), ("Hi.", "Hola."), ("Bye.", "Adiós.")],
    ],
)
def test_quotation_marks_that_no_program_added_are_kept(pairs, rows):
    assert texts(pairs(tabs(rows))) == rows


def test_excel_quotes_commas_and_the_guess_can_be_corrected(pairs):
    text = '"Yes, please."\t"Sí, por favor."\nHi.\tHola.\n'
    assert texts(pairs(text))[0] == PAIRS[2]
    assert texts(pairs(text, quoted_cells="no"))[0][0] == '"Yes, please."'
    assert texts(pairs('"Hi."\tHola.\nBye.\tAdiós.\n', quoted_cells="yes"))[0][0] == "Hi."


def test_a_stray_tab_and_an_unknown_split_are_reported(pairs):
    rows = [(*pair, "train") for pair in PAIRS * 2]
    dataset = pairs(tabs([*rows, ("A", "tab.", "Un tab.", "val"), ("Hi.", "Hola.", "tset")]))
    reasons = [each.reason for each in dataset.listing.problems]
    assert reasons == ["4 cells, not 3", "'tset' is not train, val or test"]


def test_a_third_language_draws_a_warning_until_the_columns_are_named(pairs):
    text = tabs([("en", "fr", "es"), *((a, f"Le {n}.", b) for n, a, b in numbered(PAIRS))])
    assert "Set data.sentence_columns" in pairs(text).warnings[0]
    dataset = pairs(text, sentence_columns=["es", "1"])
    assert texts(dataset) == [(b, a) for a, b in PAIRS] and not dataset.warnings
    assert [each.role for each in dataset.listing.columns] == ["label", "ignored", "feature"]
    with pytest.raises(InputError, match="has no column 'de'"):
        pairs(text, sentence_columns=["en", "de"])


ROOMS = [
    (f"Room {n} is free.", f"Zimmer {n} ist {w}.") for n in range(30) for w in ("frei", "leer")
]


@pytest.mark.parametrize("options", [{}, {"folds": 3, "fold": 2}, {"vocabulary": 5}])
def test_one_sentences_pairs_stay_in_one_split(pairs, options):
    dataset = pairs(tabs(ROOMS), **options)
    assert not set(dataset.train // 2) & set(dataset.val // 2)
    assert len(dataset.val) == (20 if "folds" in options else 6)
    assert not audit(dataset, ignore_progress).warnings


def test_group_by_joins_its_groups_to_those_of_the_sentences(pairs):
    rows = [(*pair, f"book{(index + 1) // 4 % 15}") for index, pair in enumerate(ROOMS[:30])]
    rows += [(*pair, f"film{index // 6}") for index, pair in enumerate(ROOMS[30:])]
    dataset = pairs(tabs([("en", "de", "work"), *rows]), group_by="work")
    assert len(dataset.val) == 6 and len(set(dataset.groups[:30])) == 1
    assert len(set(dataset.groups)) == 6 and not dataset.warnings


def test_a_sentence_in_two_of_the_files_own_splits_is_pointed_out(pairs):
    dataset = pairs(tabs([*ROOMS[:-1], (*ROOMS[-1], "val")]))
    assert dataset.val.tolist() == [59] and "'line 59' in training" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("new.txt", "Yes, please.\nGood morning.\n"),
        ("new.csv", "Yes, please.\nGood morning.\n"),
        ("new.csv", 'id,text\n7,"Yes, please."\n8,Good morning.\n'),
        ("new.tsv", "7\tYes, please.\n8\tGood morning.\n"),
    ],
)
def test_the_sentences_to_translate_are_found_beside_their_ids(pairs, tmp_path, name, text):
    dataset = pairs(tabs(PAIRS))
    (tmp_path / name).write_text(text)
    found = dataset.inputs.find_new(tmp_path / name, dataset.options, [], ignore_progress)
    read = [dataset.inputs.view(sample.read()[0]).cells[0].text for sample in found]
    assert read == ["Yes, please.", "Good morning."]


@pytest.mark.parametrize(
    ("text", "rules", "fingerprint"),
    [
        (tabs(ROOMS), 1, "38642c682b8d84f9"),
        (SAVED["row numbers.tsv"], 1, "3061573a64e73782"),
        (SAVED["credits.txt"], 2, "2a55f79b84e86b9a"),
    ],
    ids=["repeated", "numbered", "read rightly"],
)
def test_the_first_releases_fingerprints_hold(pairs, text, rules, fingerprint):
    assert pairs(text, rules=rules).fingerprint.startswith(fingerprint)

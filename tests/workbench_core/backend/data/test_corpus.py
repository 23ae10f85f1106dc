"""Reading a corpus: its files, its splits, its windows and the cache of its tokens."""

import csv
import gzip
import json
import os
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.workbench_core.backend.data.test_tokenizers import write_tokenizer
from workbench_core import Experiment
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import dataset_of, open_dataset
from workbench_core.backend.data.formats.encodings import preview_encodings
from workbench_core.backend.data.inventory import files_used
from workbench_core.backend.data.loaders.choice import make_loader
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.sources.corpus import documents, tokenising
from workbench_core.backend.data.sources.corpus.files import holds_prose
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.data.task_guess import other_task
from workbench_core.backend.training.builders import make_task
from workbench_core.errors import InputError
from workbench_core.spec.catalog.task_options import Sampling
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import ignore_progress

PROSE = "Grüße, the cat sat.\nКошка сидит.\n\n猫が座る。\n" * 4


def corpus(source, progress=ignore_progress, **options):
    options = DataOptions(source=str(source), **{"context": 8} | options)
    return open_dataset(options, 0, "language_model", progress)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def text_file(folder, content, name="text.txt"):
    return write(folder, {name: content}) / name


def numbered(count):
    """A text whose characters all differ and rise, so that each one's id is its position."""
    return "".join(chr(0x4E00 + place) for place in range(count))


def random_words(count, seed):
    words = np.random.default_rng(seed).choice(["the", "cat", "sat", "猫", "a.\n", "it's"], count)
    return " ".join(words)


def batch_of(dataset, samples, epoch=None):
    cpu = torch.device("cpu")
    loader = make_loader("fast", Preprocessing(dataset), cpu, torch.contiguous_format)
    (batch,) = loader.load([samples], epoch)
    loader.close()
    return batch.data["inputs"].numpy().copy(), batch.data["targets"].numpy()


def tokens_seen(dataset, samples, epoch=None):
    inputs, targets = batch_of(dataset, samples, epoch)
    counted = targets != IGNORED
    assert (targets[counted] == inputs[counted] + 1).all()
    return {*inputs[counted].tolist(), *targets[counted].tolist()}


def text_of(dataset, split):
    inputs, targets = batch_of(dataset, dataset.splits[split])
    return dataset.inputs.tokenizer.decode([inputs[0, 0], *targets[targets != IGNORED]])


@pytest.fixture
def always_cached(monkeypatch):
    monkeypatch.setattr(tokenising, "LARGEST_UNCACHED", 0)


@settings(max_examples=40)
@given(
    count=st.integers(4, 300),
    context=st.integers(1, 40),
    validation=st.floats(0.01, 0.9),
    folds=st.sampled_from(["off", "off", 2, 3]),
    fold=st.integers(0, 2),
    share=st.sampled_from([1, 0.6]),
    epoch=st.integers(0, 1000),
)
def test_training_never_sees_a_validation_token(
    tmp_path, count, context, validation, folds, fold, share, epoch
):
    options = {"context": context, "share": share, "validation": validation}
    if folds != "off":
        assume(count > context * folds)
        options |= {"folds": folds, "fold": fold % folds + 1}
    dataset = corpus(text_file(tmp_path, numbered(count)), **options)
    held_out = tokens_seen(dataset, dataset.val)
    assert held_out == set(range(min(held_out), max(held_out) + 1))
    assert not held_out & tokens_seen(dataset, dataset.train, epoch)


@pytest.mark.parametrize("context", [1, 7, 500])
def test_the_last_tenth_is_held_out_and_each_token_is_a_target_once(tmp_path, context):
    dataset = corpus(text_file(tmp_path, numbered(205)), context=context)
    for samples, expected in ((dataset.train, range(1, 184)), (dataset.val, range(185, 205))):
        inputs, targets = batch_of(dataset, samples)
        assert inputs.shape == targets.shape == (len(samples), context)
        assert inputs.dtype == targets.dtype == np.int64
        assert targets[targets != IGNORED].tolist() == list(expected)


def test_training_windows_move_with_the_epoch_in_every_loader(tmp_path, load):
    dataset = corpus(text_file(tmp_path, numbered(400)), context=16, workers=1)
    starts = [batch_of(dataset, dataset.train, epoch)[0][5, 0] for epoch in range(6)]
    assert len(set(starts)) == 6
    (batch,), _ = load(dataset, "dataloader", epoch=3)
    inputs, targets = batch_of(dataset, dataset.train, 3)
    assert np.array_equal(batch.data["inputs"], inputs)
    assert np.array_equal(batch.data["targets"], targets)


@pytest.mark.parametrize(
    "saved",
    [
        PROSE.replace("\n", "\r\n").encode("utf-8-sig"),
        PROSE.replace("\n", "\r").encode(),
        PROSE.replace("\n", "\r\n").encode("utf-16"),
        PROSE.encode("utf-16-le"),
        PROSE.encode("utf-32"),
        gzip.compress(PROSE.encode(), mtime=0),
    ],
    ids=["windows", "old-mac", "utf-16", "unmarked", "utf-32", "gzip"],
)
def test_the_way_a_file_was_saved_changes_no_token(tmp_path, monkeypatch, saved):
    monkeypatch.setattr(documents, "CHUNK", 7)
    dataset = corpus(text_file(tmp_path, saved), validation=0)
    assert text_of(dataset, "train") == PROSE
    assert dataset.fingerprint == corpus(text_file(tmp_path, PROSE), validation=0).fingerprint


def test_an_older_encoding_must_be_named(tmp_path):
    text = "plain\nКошка сидит на окне.\n"
    folder = write(tmp_path / "books", {"deep/a.txt": text.encode("cp1251")})
    with pytest.raises(InputError, match=r"a\.txt, line 2, is not UTF-8") as refusal:
        corpus(folder)
    assert refusal.value.key == "data.encoding"
    assert "cp1251" in [each.encoding for each in preview_encodings([str(folder)]).previews]
    assert text_of(corpus(folder, encoding="cp1251", validation=0), "train") == text


def test_only_the_text_files_of_a_folder_are_read(tmp_path):
    texts = {"a.txt": "first", "more/b.md": "second", "notes": "third"}
    others = {
        "empty.txt": "",
        "blank.txt": "\ufeff \r\n",
        "README.md": "About",
        "paper.pdf": "%PDF-1.4 words",
        "noise.dat": np.random.default_rng(0).bytes(3000),
        "ids.dat": np.arange(60, dtype="<u2").tobytes(),
    }
    folder = write(tmp_path / "books", texts | others | {".hidden.txt": "secret"})
    dataset = corpus(folder, validation=0)
    assert text_of(dataset, "train") == "first\nthird\nsecond"
    listed = ", ".join(each.what for each in dataset.listing.ignored).split(", ")
    assert sorted(listed) == sorted(others)
    assert set(files_used(dataset)) == {folder / name for name in texts}


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "val.txt", "test.txt"),
        ("input.txt", "dev.txt", "test/a.txt"),
        ("wiki.train.tokens", "wiki.valid.tokens", "wiki.test.tokens"),
        ("data/train/a_test_of_courage.txt", "data/validation/b.txt", "data/test/c.txt"),
        ("corpus.train", "corpus.valid", "corpus.test"),
    ],
)
def test_files_and_folders_name_their_splits(tmp_path, names):
    texts = ["what is learned", "what is checked", "what is kept"]
    dataset = corpus(write(tmp_path / "books", dict(zip(names, texts, strict=True))))
    assert [text_of(dataset, split) for split in dataset.splits] == texts


def test_a_title_that_mentions_a_split_is_trained_on(tmp_path):
    files = {"a_test_of_courage.txt": "one story", "the_train_robbery.txt": "another"}
    assert not len(corpus(write(tmp_path / "books", files)).test)


TALES = ['Once, a cat said "no".', "", "猫が座る。\nThe end", "#1 of many tales"]


def write_tales(path, column="text"):
    records = [{"id": number, column: text} for number, text in enumerate(TALES)]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.name == "list.json":
        path.write_text(json.dumps(records))
    elif path.suffix in (".json", ".jsonl"):
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            dialect = "excel-tab" if path.suffix == ".tsv" else "excel"
            writer = csv.DictWriter(file, ["id", column], dialect=dialect)
            writer.writeheader()
            writer.writerows(records)
    return path


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.csv", "a.tsv", "a.jsonl", "lines.json", "list.json"]
)
def test_each_row_of_a_table_is_a_document(tmp_path, always_cached, name):
    for column, options in (("Text", {}), ("tale", {"text_column": "tale"})):
        path = write_tales(tmp_path / name, column)
        corpus(path, **options)
        cached = corpus(path, validation=0, **options)
        assert text_of(cached, "train") == "\n".join(filter(None, TALES))
        assert f"Each row's '{column}' is a document." in cached.listing.notes
        assert not cached.warnings
    with pytest.raises(InputError) as refusal:
        corpus(path, text_column="nowhere")
    assert refusal.value.key == "data.text_column"


def test_a_corpus_from_the_hub_keeps_its_splits_and_its_spaces(tmp_path):
    texts = {"train": [" = A title = \n", None, " It is so . \n"], "validation": [" Checked \n"]}
    write(tmp_path, {"README.md": "About", "dataset_infos.json": "{}"})
    for split, rows in texts.items():
        pq.write_table(pa.table({"text": rows}), tmp_path / f"{split}-00000-of-00001.parquet")
    dataset = corpus(tmp_path)
    assert text_of(dataset, "train") == " = A title = \n\n It is so . \n"
    assert text_of(dataset, "val") == " Checked \n"
    guessed = other_task(tmp_path, DataOptions(), "classification", ignore_progress)
    assert guessed == "language_model"


def test_commas_of_sentences_cost_no_text_without_a_word(tmp_path):
    lines = "One, two and three\nFour, five and six\nSeven, eight, nine"
    lone = corpus(text_file(tmp_path, f"text\n{lines}", "a.csv"), validation=0)
    assert text_of(lone, "train") == lines
    bare = corpus(text_file(tmp_path, lines, "b.csv"), validation=0)
    assert text_of(bare, "train") == lines
    assert "read as plain text" in bare.warnings[0]
    ragged = text_file(tmp_path, "id,text\n1,A fine day\n2,Rain, again\n3,The sun is out", "c.csv")
    assert "left out: 1." in corpus(ragged).warnings[0]


def test_documents_and_prompts_begin_with_the_start_token(tmp_path):
    reference = write_tokenizer(tmp_path / "bert", "word_piece")
    folder = write(tmp_path / "books", {"a.txt": "the cat sat.", "b.txt": "the cat"})
    data = {"source": str(folder), "tokenizer": str(tmp_path / "bert"), "context": 8}
    experiment = Experiment.from_table({"task": "language_model", "data": data})
    dataset = dataset_of(experiment)
    first, second = (reference.encode(text).ids for text in ("the cat sat.", "the cat"))
    assert dataset.store.windows.tokens.ids.tolist() == first + second[:-1]

    task = make_task(experiment, Preprocessing(dataset))

    def echo(ids):
        return torch.eye(task.tokenizer.size)[ids]

    for prompt, expected in (("the cat", second[:-1]), ("[CLS]the cat", second[:-1]), ("", [2])):
        sampling = Sampling(prompt=prompt, length=1, temperature=0)
        assert task.write(echo, sampling, 0, torch.device("cpu")).ids[:-1] == expected


def test_the_end_token_separates_documents(tmp_path):
    reference = write_tokenizer(tmp_path / "gpt", "byte_level")
    lines = "\n".join(json.dumps({"id": 1, "tale": text}) for text in ("the cat", "", "猫"))
    folder = write(tmp_path / "books", {"a.jsonl": lines, "b.txt": "sat."})
    dataset = corpus(folder, tokenizer=str(tmp_path / "gpt"), text_column="tale")
    expected = reference.encode("the cat<|endoftext|>猫<|endoftext|>sat.").ids
    assert dataset.store.windows.tokens.ids.tolist() == expected
    with pytest.raises(InputError, match=r"line 1, has no text.*id, tale"):
        corpus(folder)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a", {}, "too little text"),
        (b"\0\1\2\3" * 50, {}, "not plain text"),
        (PROSE, {"group_by": "author"}, "needs a table"),
        (PROSE, {"folds": 100}, "100 folds need"),
    ],
    ids=["empty", "one-token", "binary", "group_by", "folds"],
)
def test_what_cannot_be_trained_on_is_refused(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        corpus(text_file(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"text_column": "body"}, "data.text_column has no effect"),
        ({"tokenizer": "bytes", "vocabulary": 9}, "data.vocabulary has no effect"),
        ({"split_seed": 3}, "data.split_seed has no effect"),
        ({"vocabulary": 3}, "not in the vocabulary"),
        ({"encoding": "latin-1"}, "probably garbled"),
    ],
)
def test_doubtful_options_draw_a_warning(tmp_path, options, warning):
    (found,) = corpus(text_file(tmp_path, PROSE), **options).warnings
    assert warning in found


def test_tokens_are_cached_by_content_and_by_tokenizer(tmp_path, monkeypatch, always_cached):
    monkeypatch.setattr(documents, "CHUNK", 1000)
    monkeypatch.setattr(tokenising, "_BYTES_PER_REPORT", 1000)
    text = random_words(5000, 0)
    file = text_file(tmp_path, text)

    def read(source, **options):
        reports = []
        dataset = corpus(source, lambda activity, *_: reports.append(activity), **options)
        return dataset, "Tokenising the corpus" in reports

    first, was_tokenised = read(file, tokenizer="words")
    tokens = first.store.windows.tokens
    assert was_tokenised
    assert tokens.ids.tolist() == first.inputs.tokenizer.encode(text)
    assert isinstance(tokens.ids.base, np.memmap)
    assert len(pickle.dumps(tokens)) < 1000
    moved, was_tokenised = read(shutil.copy(file, tmp_path / "moved.txt"), tokenizer="words")
    assert not was_tokenised
    assert moved.fingerprint == first.fingerprint
    assert read(file, tokenizer="words", vocabulary=3)[1]
    assert read(file)[1]
    edited, _ = read(text_file(tmp_path, text.replace("cat", "sat", 1)), tokenizer="words")
    assert edited.fingerprint != first.fingerprint


def test_tokens_that_have_long_been_unused_are_removed(tmp_path, always_cached):
    def cached(text):
        return corpus(text_file(tmp_path, text)).store.windows.tokens.file

    forgotten, reopened, recent = (cached(PROSE + ending) for ending in "abc")
    for file, days in ((forgotten, 91), (reopened, 91), (recent, 89)):
        os.utime(file.parent, (time.time() - days * 86_400,) * 2)
    cached(PROSE + "b")
    cached(PROSE + "d")
    assert [file.exists() for file in (forgotten, reopened, recent)] == [False, True, True]


def test_a_damaged_cache_is_written_again(tmp_path, always_cached):
    file = text_file(tmp_path, PROSE)
    cached = corpus(file).store.windows.tokens.file
    cached.write_bytes(cached.read_bytes()[:10])
    assert text_of(corpus(file, validation=0), "train") == PROSE


def test_readers_that_start_together_tokenise_once(tmp_path, monkeypatch, always_cached):
    file = text_file(tmp_path, random_words(20_000, 0))
    written = []
    write_to_cache = tokenising._write_to_cache
    monkeypatch.setattr(
        tokenising, "_write_to_cache", lambda *given: written.append(1) or write_to_cache(*given)
    )
    with ThreadPoolExecutor(3) as pool:
        datasets = list(pool.map(lambda _: corpus(file, tokenizer="words"), range(3)))
    assert len(written) == len({dataset.fingerprint for dataset in datasets}) == 1


def test_the_audit_finds_text_on_both_sides_of_the_split(tmp_path):
    train, fresh = random_words(3000, 0), random_words(1000, 1)
    folder = write(tmp_path / "books", {"train.txt": train, "val.txt": fresh[:1500]})
    report = audit(corpus(folder, context=2), ignore_progress)
    assert not (report.warnings or report.leaks)
    write(folder, {"val.txt": f"{fresh[:1498]}#{train[1234:1734]}#"})
    (warning,) = audit(corpus(folder), ignore_progress).warnings
    assert warning.startswith("25% of the val text is in the training text too")
    assert "val.txt, token 1,500" in warning


def test_the_browser_shows_a_window_without_its_padding(tmp_path):
    dataset = corpus(text_file(tmp_path, "é\nab"), tokenizer="bytes", validation=0)
    assert [cell.text for cell in dataset.listing.cells_of(0)] == ["é↵a", "<C3>|<A9>|↵|a"]


def test_prose_is_recognised_under_another_task(tmp_path):
    play = "Ada:\nWe are late, and it rains.\n\nBen:\nThen run, my friend!\n\n"
    file = text_file(tmp_path / "books", play * 20)
    for source in (file, file.parent):
        options = DataOptions(source=str(source))
        assert other_task(source, options, "classification", ignore_progress) == "language_model"
    assert not holds_prose(text_file(tmp_path, "size\tkind\n" + "big\tcat\n" * 5))


def test_toy_stories_never_change_and_leak_nothing():
    dataset = corpus("toy-stories", context=256)
    assert dataset.fingerprint.startswith("c9fdff262f96eaed")
    assert not audit(dataset, ignore_progress).warnings

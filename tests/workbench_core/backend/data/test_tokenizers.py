"""Tokenizers: round trips, labels, chunking, and restoring them without their files."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from workbench_core.backend.data.text.tokenizers import restore_tokenizer, tokenizer_for
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

PIECES = ["the ", "cat", " sat", ".\n", "\n\n", "  ", "Кошка ", "猫が座る", "🙂", "it's ", "12345"]
TEXT = "".join(PIECES) * 3
KINDS = ["characters", "bytes", "words", "byte_level", "word_piece", "sentence_piece"]


def write_tokenizer(folder, kind):
    """Trains a tiny tokenizer of one of the three usual designs, and returns it."""
    options = {"vocab_size": 300, "show_progress": False}
    if kind == "byte_level":
        made = tokenizers.Tokenizer(models.BPE())
        made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        made.decoder = decoders.ByteLevel()
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(special_tokens=["<|endoftext|>"], **options)
    elif kind == "word_piece":
        made = tokenizers.Tokenizer(models.WordPiece())
        made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        made.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
        trainer = trainers.WordPieceTrainer(special_tokens=special, **options)
    else:  # Like Llama's, it puts a space before every text, and its tokens may span words.
        made = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        made.normalizer = normalizers.Sequence(steps)
        options["vocab_size"] = 60
        trainer = trainers.BpeTrainer(special_tokens=["<unk>", "</s>"], **options)
    made.train_from_iterator([*PIECES, "the cat sat.", "a" * 8] * 3, trainer)
    folder.mkdir()
    made.enable_truncation(5)
    made.save(str(folder / "tokenizer.json"))
    made.no_truncation()
    return made


@pytest.fixture(scope="module")
def by_kind(tmp_path_factory):
    root = tmp_path_factory.mktemp("tokenizers")
    names = {kind: kind for kind in KINDS[:3]}
    for kind in KINDS[3:]:
        write_tokenizer(root / kind, kind)
        names[kind] = str(root / kind)
    return {k: tokenizer_for(DataOptions(tokenizer=name), [TEXT]) for k, name in names.items()}


@pytest.mark.parametrize("kind", KINDS[:4])
def test_text_comes_back_from_its_tokens(by_kind, kind):
    tokenizer = by_kind[kind]
    restored = restore_tokenizer(json.loads(json.dumps(tokenizer.details())))
    assert restored.decode(tokenizer.encode(TEXT)) == TEXT
    assert restored.digest == tokenizer.digest


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(seed=st.integers(0, 2**31), size=st.integers(1, 6000), run=st.sampled_from("a \n猫"))
def test_chunking_changes_no_token(by_kind, kind, seed, size, run):
    random = np.random.default_rng(seed)
    pieces = random.choice(PIECES, 3000).tolist()
    pieces.insert(random.integers(3000), run * random.integers(6000))
    text = "".join(pieces)
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    encoded = list(by_kind[kind].encode_chunks(chunks))
    assert np.concatenate(encoded).tolist() == by_kind[kind].encode(text)


@pytest.mark.parametrize("kind", KINDS)
def test_a_chunk_is_encoded_before_the_later_ones_are_read(by_kind, kind):
    chunks = iter([TEXT * 40] * 5)
    assert len(next(by_kind[kind].encode_chunks(chunks)))
    assert len(list(chunks)) == 4


@pytest.mark.parametrize("kind", ["bytes", "byte_level"])
def test_parts_of_a_character_are_labelled_by_their_bytes(by_kind, kind):
    tokenizer = by_kind[kind]
    ids = tokenizer.encode("a€")
    assert [tokenizer.token_text(each) for each in ids] == ["a", "<E2>", "<82>", "<AC>"]
    assert tokenizer.decode(ids[:-1]) == "a\N{REPLACEMENT CHARACTER}"


def test_the_rarest_tokens_become_unknown():
    tokenizer = tokenizer_for(DataOptions(vocabulary=2), ["aaabbc"])
    assert (tokenizer.size, tokenizer.padding_id) == (3, None)
    assert tokenizer.encode("abcz") == [0, 1, 2, 2]
    assert tokenizer.missing("abczc") == ["c", "z"]


def test_a_classifier_gets_bare_words_and_padding():
    tokenizer = tokenizer_for(DataOptions(), ["Good film, good."], classifying=True)
    ids = tokenizer.encode("GOOD  film")
    assert tokenizer.decode([*ids, tokenizer.padding_id]) == "good film"
    assert tokenizer.padding_id == tokenizer.size - 1


def test_a_hugging_face_tokenizer_is_restored_without_its_folder(tmp_path):
    reference = write_tokenizer(tmp_path / "bert", "word_piece")
    details = tokenizer_for(DataOptions(tokenizer=str(tmp_path / "bert"))).details()
    shutil.rmtree(tmp_path / "bert")
    tokenizer = restore_tokenizer(details)
    framed = [*tokenizer.prefix_ids, *tokenizer.encode(TEXT), *tokenizer.suffix_ids]
    assert framed == reference.encode(TEXT).ids
    assert (tokenizer.padding_id, tokenizer.end_id) == (0, 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "does not exist"),
        ({}, "has no tokenizer"),
        ({"tokenizer.json": "{"}, "Cannot read"),
        ({"tokenizer.json": "{}"}, "damaged"),
    ],
)
def test_a_folder_without_a_usable_tokenizer_is_refused(tmp_path, files, message):
    folder = tmp_path / "tokenizer"
    if files is not None:
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        tokenizer_for(DataOptions(tokenizer=str(folder)))
    assert refusal.value.key == "data.tokenizer"

"""Writes tiny models of transformers, with random weights, into folders. Nothing is downloaded.

Each function returns the folder as `model.source` takes it.
"""

import torch

from workbench_core.backend.models.hugging_face.hub import quiet

CONTEXT = 64
"""The most tokens that the text models read at once."""
IMAGE_SIZE = 16
END = "<|endoftext|>"
_WORDS = "the a and was is it not very good bad great film story little cat dog"


def write_gpt2(folder, seed=0, **settings):
    """A causal language model with two layers, whose tokenizer has bytes and a few merges."""
    import transformers
    from tokenizers import pre_tokenizers

    merges = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("Ġ", "a"), ("e", "d"), ("i", "n")]
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges), END]
    tokenizer = transformers.GPT2Tokenizer(vocab=_numbered(tokens), merges=merges)
    sizes = {"n_positions": CONTEXT, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(
        **{"vocab_size": len(tokens), **sizes, **settings},
        bos_token_id=len(tokens) - 1,
        eos_token_id=len(tokens) - 1,
    )
    return _write(folder, transformers.GPT2LMHeadModel, config, tokenizer, seed)


def write_distilbert(folder, labels=None, seed=0):
    """A masked language model with two layers, or with `labels` a classifier for those."""
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,!?'", *letters]
    tokens += [f"##{letter}" for letter in letters]
    tokens = list(dict.fromkeys([*tokens, *_WORDS.split()]))
    tokenizer = transformers.DistilBertTokenizer(vocab=_numbered(tokens))
    config = transformers.DistilBertConfig(
        vocab_size=len(tokens),
        max_position_embeddings=CONTEXT,
        dim=16,
        hidden_dim=32,
        n_layers=2,
        n_heads=2,
        **_label_settings(labels),
    )
    model_class = transformers.DistilBertForMaskedLM
    if labels:
        model_class = transformers.DistilBertForSequenceClassification
    return _write(folder, model_class, config, tokenizer, seed)


def write_vit(folder, labels=("cat", "dog", "bird"), seed=0):
    """A classifier of colour images with two layers, and its image processor."""
    import transformers

    processor = transformers.ViTImageProcessor(
        size={"height": IMAGE_SIZE, "width": IMAGE_SIZE},
        image_mean=[0.4, 0.5, 0.6],
        image_std=[0.2, 0.25, 0.3],
    )
    config = transformers.ViTConfig(
        image_size=IMAGE_SIZE,
        patch_size=4,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        **_label_settings(labels),
    )
    return _write(folder, transformers.ViTForImageClassification, config, processor, seed)


def _numbered(names):
    return {name: number for number, name in enumerate(names)}


def _label_settings(labels):
    return {"id2label": dict(enumerate(labels)), "label2id": _numbered(labels)} if labels else {}


def _write(folder, model_class, config, preprocessor, seed):
    with quiet(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model_class(config).save_pretrained(folder)
        preprocessor.save_pretrained(folder)
    return f"hf:{folder}"

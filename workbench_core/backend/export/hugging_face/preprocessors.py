"""Writes a run's tokenizer or image preprocessing as the files that transformers reads."""

import json
from pathlib import Path
from typing import Any

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.text.base import TOKENIZER, Tokenizer
from workbench_core.backend.data.text.built_in import Bytes, Characters
from workbench_core.backend.data.text.hugging_face import HuggingFaceTokenizer
from workbench_core.backend.data.text.tokenizers import restore_tokenizer
from workbench_core.backend.inference.trained import TrainedModel

_RESAMPLING = {"nearest": 0, "bilinear": 2, "bicubic": 3}
"""Pillow's numbers, which the image processors use."""
_UNKNOWN, _PADDING = "<unk>", "<pad>"


def write_preprocessor(trained: TrainedModel, folder: Path) -> list[str]:
    """Returns a note for whatever transformers cannot do as the run did."""
    details: dict[str, Any] = trained.plan.details
    if TOKENIZER in details:
        return _write_tokenizer(restore_tokenizer(details), details["context"], folder)
    return _write_image_processor(trained, folder)


def _write_tokenizer(tokenizer: Tokenizer, context: int, folder: Path) -> list[str]:
    if isinstance(tokenizer, HuggingFaceTokenizer):
        tokenizer.save(folder)
    elif isinstance(tokenizer, Bytes | Characters):
        _converted(tokenizer).save(folder)
    else:
        tokens = [tokenizer.token_text(each) for each in range(tokenizer.size)]
        _write_json(folder / "vocabulary.json", tokens)
        return [
            f"transformers cannot split text as the tokenizer '{tokenizer.name}' does, so "
            "vocabulary.json only lists its tokens by id."
        ]
    file = folder / "tokenizer_config.json"
    settings = json.loads(file.read_text("utf-8"))
    # The run gave the model no segment ids, and some models refuse them.
    settings |= {"model_max_length": context, "model_input_names": ["input_ids", "attention_mask"]}
    if "pad_token" not in settings and tokenizer.padding_id is not None:
        settings["pad_token"] = settings.get("eos_token") or settings["sep_token"]
    _write_json(file, settings)
    return []


def _converted(tokenizer: Bytes | Characters) -> HuggingFaceTokenizer:
    """Byte-pair encoding without any merge gives one token for each character, or each byte."""
    import tokenizers
    from tokenizers import decoders, models

    settings = {}
    if isinstance(tokenizer, Bytes):
        tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    else:
        tokens = [*tokenizer.tokens, _UNKNOWN]
        settings["unk_token"] = _UNKNOWN
    if tokenizer.padding_id is not None:
        tokens.append(_PADDING)
        settings["pad_token"] = _PADDING
    vocabulary = {token: number for number, token in enumerate(tokens)}
    model = models.BPE(
        vocabulary,
        [],
        unk_token=settings.get("unk_token"),
        byte_fallback="unk_token" not in settings,
    )
    converted = tokenizers.Tokenizer(model)
    converted.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return HuggingFaceTokenizer(tokenizer.name, converted.to_str(), settings)


def _write_image_processor(trained: TrainedModel, folder: Path) -> list[str]:
    settings = _image_settings(trained)
    if settings is not None:
        _write_json(folder / "preprocessor_config.json", settings)
        return []
    _write_json(folder / "preprocessing.json", trained.preprocessing())
    return [
        "No image processor of transformers prepares images as this run did, so "
        "preprocessing.json lists the steps."
    ]


def _image_settings(trained: TrainedModel) -> dict[str, object] | None:
    """The configuration of an image processor that does what the run did, if there is one."""
    images, scaling = trained.inputs, trained.plan.scaling
    if not isinstance(images, Images) or images.conversion.window or images.fit == "pad":
        return None
    channels, height, width = images.shape
    if channels not in (1, 3) or (images.fit == "crop" and height != width):
        return None
    size = {"height": height, "width": width}
    settings: dict[str, object] = {
        "image_processor_type": "ViTImageProcessor",
        "do_convert_rgb": channels == 3,
        "do_resize": True,
        "size": size,
        "resample": _RESAMPLING[images.interpolation],
        "do_rescale": True,
        "rescale_factor": 1 / 255,
        "do_normalize": scaling is not None,
    }
    if scaling is not None:
        settings |= {"image_mean": scaling.mean, "image_std": scaling.std}
    if images.fit == "crop" or images.crop_share != 1:
        resized = {side: round(pixels / images.crop_share) for side, pixels in size.items()}
        settings |= {
            "image_processor_type": "BitImageProcessor",
            "size": {"shortest_edge": resized["height"]} if images.fit == "crop" else resized,
            "do_center_crop": True,
            "crop_size": size,
        }
    return settings


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2), "utf-8")

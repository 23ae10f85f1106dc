"""Writes a script's data: its class, and the file beside it that holds or lists the samples."""

import csv
import io
import math
from contextlib import suppress
from textwrap import indent
from typing import BinaryIO

import numpy as np

from workbench_core.backend.data import augment, images, keyed, moves, order, tokens
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets import base, masks, objects, sentences
from workbench_core.backend.export.copying import definitions_for
from workbench_core.errors import InputError

_FROM_ARRAYS = """arrays = np.load(DATA)
self.samples, self.train, self.val = arrays["samples"], arrays["train"], arrays["val"]"""
_LABELS = 'self.labels = torch.from_numpy(arrays["labels"]).to(device)'
_MOST_BYTES = 4 * 2**30
_FROM_FILES = """with DATA.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
    rows = list(csv.DictReader(file))
self.files = [row["file"] for row in rows]
self.labels = torch.tensor([int(row["label"]) for row in rows], device=device)
splits = np.array([row["split"] for row in rows])
self.train, self.val = np.flatnonzero(splits == "train"), np.flatnonzero(splits == "val")"""
_DRAWS = "partial(uniform, samples, SEED, AUGMENT, epoch, {})"
_DECODE = '''def decode(file, at_least):
    """Upright pixels. A JPEG is decoded at 1/2, 1/4 or 1/8 size, down to sides of `at_least`."""
    with Image.open(file) as image:
        if image.mode in ("RGB", "L") and image.getexif().get(0x0112, 1) == 1:
            image.draft("{mode}", (at_least, at_least))
        return to_pixels(ImageOps.exif_transpose(image), {channels})
'''


def lists_files(preprocessing: Preprocessing) -> bool:
    """A classifier's image files stay in place. All else is copied into one file of arrays."""
    store = preprocessing.dataset.store
    return preprocessing.dataset.targets is None and all(
        store.file(index) for index in range(len(store))
    )


def data_code(preprocessing: Preprocessing, layout: str, also_uses: str, defined: str = "") -> str:
    """Defines `Data`, and what it and the code `also_uses` need of sampling and augmentation.

    What the code `defined` holds already is not written again.
    """
    dataset, files = preprocessing.dataset, lists_files(preprocessing)
    setup = dataset.targets.script_setup if dataset.targets else _LABELS
    setup = getattr(setup, "lines", setup)
    setup = _FROM_FILES if files else f"{_FROM_ARRAYS}\n{setup}"
    methods = {"__init__(self, device)": f"self.device = device\n{setup}"}
    methods["batch(self, samples, epoch=None)"] = "\n".join(
        [
            '"""Inputs and targets. With no epoch, there is no augmentation."""',
            *(_rows(preprocessing) if dataset.store.features else _pixels(preprocessing, files)),
            *filter(None, [layout]),
            *_targets(preprocessing),
        ]
    )
    body = "\n\n".join(f"def {head}:\n{indent(text, '    ')}" for head, text in methods.items())
    code = f"class Data:\n{indent(body, '    ')}\n"
    if files:
        code = (
            _DECODE.format(mode="L" if dataset.shape[0] == 1 else "RGB", channels=dataset.shape[0])
            + f"\n\n{code}"
        )
    homes = keyed, order, images, augment, moves, tokens, base, masks, objects, sentences
    needed = definitions_for(f"{code}\n{also_uses}\n{defined}", *homes)
    return f"{needed}\n\n\n{code}"


def _targets(preprocessing: Preprocessing) -> list[str]:
    if (targets := preprocessing.dataset.targets) is None:
        return ["return inputs, self.labels[samples]"]
    size = ", ".join(map(str, preprocessing.dataset.shape[1:]))
    calls = [
        f"{o.op}_moves({_namespace(o.arguments.to_table())}, {_DRAWS.format(place)}, {size})"
        for place, o in preprocessing.on_batch.items()
        if o.op in moves.MOVES
    ]
    moving = f"moves = [{', '.join(calls)}]" + " if epoch is not None else []" * bool(calls)
    return [
        *[moving] * targets.spatial,
        getattr(targets.script_batch, "lines", targets.script_batch),
        "return inputs, targets",
    ]


def _rows(preprocessing: Preprocessing) -> list[str]:
    if preprocessing.dataset.store.tokens:
        return ["inputs = torch.from_numpy(self.samples[samples]).to(self.device)"]
    return [
        "rows = torch.from_numpy(self.samples[samples]).to(self.device)",
        "inputs = (rows - rows.new_tensor(MEAN)) / rows.new_tensor(STD)",
    ]


def _pixels(preprocessing: Preprocessing, files: bool) -> list[str]:
    dataset, size = preprocessing.dataset, ", ".join(map(str, preprocessing.dataset.shape[1:]))

    def read(epoch: int | None) -> str:
        return (
            f"decode(self.files[i], {preprocessing.decoded_side(epoch)})"
            if files
            else "self.samples[i]"
        )

    lines = [f"images = [resize({read(None)}, {size}) for i in samples]"]
    if preprocessing.crop is not None:
        place = next(
            n for n, o in enumerate(dataset.options.augment) if o.arguments is preprocessing.crop
        )
        cropping = [
            f"images, crop = [], {_namespace(preprocessing.crop.to_table())}",
            f"for i, draws in zip(samples, crop_draws({_DRAWS.format(place)}), strict=True):",
            f"    image = {read(0)}",
            f"    image = resize(image, *base_size(*image.shape[:2], {preprocessing.crop_room}))",
            "    top, left, tall, wide = base_box(crop, draws, *image.shape[:2], "
            f"{'math.inf' if math.isinf(preprocessing.even_from) else preprocessing.even_from})",
            f"    images.append(resize(image[top : top + tall, left : left + wide], {size}))",
        ]
        lines = [
            "if epoch is None:",
            f"    {lines[0]}",
            "else:",
            *(f"    {line}" for line in cropping),
        ]
    lines.append(f"pixels = np.array(images, np.uint8).reshape(-1, {size}, {dataset.shape[0]})")
    lines.append("pixels = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)")
    if preprocessing.on_batch:
        lines.append("if epoch is not None and len(samples):")
    for place, operation in preprocessing.on_batch.items():
        arguments = _namespace(operation.arguments.to_table())
        lines.append(f"    {operation.op}(pixels, {arguments}, {_DRAWS.format(place)})")
    lines.append("inputs = pixels.to(torch.float32, memory_format=torch.contiguous_format)")
    if preprocessing.scaling is None:
        return [*lines, "inputs /= 255"]
    return [
        *lines,
        "mean, std = np.array(MEAN)[:, None, None], np.array(STD)[:, None, None]",
        "offset, scale = inputs.new_tensor(-mean / std), inputs.new_tensor(1 / (255 * std))",
        "torch.addcmul(offset, inputs, scale, out=inputs)",
    ]


def _namespace(values: dict[str, object]) -> str:
    return f"SimpleNamespace({', '.join(f'{key}={value!r}' for key, value in values.items())})"


def write_samples(preprocessing: Preprocessing, file: BinaryIO) -> list[str]:
    """Samples keep their numbers, which decide their order. Returns notes for the user."""
    dataset, files = preprocessing.dataset, lists_files(preprocessing)
    samples: dict[int, np.ndarray] = {}
    wanted = np.concatenate([dataset.train, dataset.val]).tolist()
    sized = dataset.targets is not None and preprocessing.crop is None
    for index in wanted:
        with suppress(BadSample):
            if dataset.targets is not None:
                dataset.targets.classes_in(index)
            sample = (
                preprocessing.base(index, None)
                if sized
                else dataset.read(index, at_least=int(files))
            )
            if dataset.targets is not None and sample.nbytes * len(wanted) > _MOST_BYTES:
                raise InputError(
                    "This task's script takes its images along, and they come to over 4 GiB. "
                    "Lower data.share or data.image_size."
                )
            samples[index] = np.empty(0) if files else sample
    notes = []
    if lost := len(wanted) - len(samples):
        notes.append(
            f"{lost:,} unreadable samples are left out, so batches differ a little from the run's."
        )
    if dataset.store.runs_user_code:
        notes.append(
            "Your Dataset's samples are saved as in the first epoch, with whatever it drew then."
        )
    splits = {
        name: [i for i in dataset.splits[name].tolist() if i in samples]
        for name in ("train", "val")
    }
    if files:
        names = {index: name for name, indices in splits.items() for index in indices}
        with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
            rows = (
                (dataset.store.file(i), label, names.get(i, ""))
                for i, label in enumerate(dataset.labels)
            )
            csv.writer(text).writerows([("file", "label", "split"), *rows])
        return notes
    if len({sample.shape for sample in samples.values()}) > 1:
        samples = {
            index: images.resize(sample, *dataset.shape[1:]) for index, sample in samples.items()
        }
        notes += [
            "Images of mixed sizes are saved resized, so crops differ from the run's."
        ] * bool(preprocessing.crop)
    first = next(iter(samples.values()))
    array = np.zeros((len(dataset.labels), *first.shape), first.dtype)
    for index, sample in samples.items():
        array[index] = sample
    indices = {name: np.array(each, np.int64) for name, each in splits.items()}
    known = (
        dataset.targets.arrays(list(samples), len(array))
        if dataset.targets
        else {"labels": dataset.labels}
    )
    np.savez_compressed(file, samples=array, **indices, **known)  # type: ignore[arg-type]
    return notes

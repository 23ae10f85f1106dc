"""The options of an experiment's `[data]` table."""

import codecs
import os
import re
from pathlib import Path
from typing import Any, Literal, Self, get_args

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.augmentations import parse_operations
from workbench_core.spec.catalog.options import Auto, Options, as_table, option
from workbench_core.spec.catalog.sources import DOWNLOADS, GENERATED, PLANES
from workbench_core.spec.experiment.corrections import StoredCorrection
from workbench_core.spec.experiment.host_paths import check_source_on_host, is_on_host
from workbench_core.spec.experiment.live import is_live
from workbench_core.spec.experiment.own_code.references import (
    absolute,
    absolute_reference,
    is_module_reference,
)

LOADERS = ("fast", "dataloader", "dali")
BUILT_IN_TOKENIZERS = ("auto", "characters", "bytes", "words")
MOST_FOLDS = 1000
_ESCAPING_CODECS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
NEWEST_RULES = 3
"""The number of today's rules for reading data. Raise it when a release corrects a reader."""

Argument = bool | int | float | str
ColumnType = Literal["numbers", "words", "booleans", "dates"]

TABLE_OPTIONS = (
    "label_column",
    "label_columns",
    "path_column",
    "id_column",
    "ignore_columns",
    "column_types",
    "date_order",
    "decimal",
)
IMAGE_OPTIONS = ("image_size", "resize", "interpolation", "crop_share", "channels", "pixel_range")
MASK_OPTIONS = ("mask_files", "mask_values", "mask_others", "ignore_index", "mask_frame")
BOX_OPTIONS = (
    "annotation_format",
    "annotation_files",
    "box_format",
    "box_units",
    "box_frame",
    "keep_difficult",
    "missing_labels",
)
TEXT_OPTIONS = ("sentence_columns", "vocabulary", "max_tokens")
TOKEN_OPTIONS = ("tokenizer", "context", "text_column", "group_by_length")
FILE_OPTIONS = ("encoding", "delimiter", "quoted_cells", "sheet")
FOLDER_OPTIONS = ("layout", "name_pattern")
ARRAY_OPTIONS = ("array_kind",)
TAG_OPTIONS = ("tag_separator",)
DATASET_OPTIONS = ("arguments", "input_keys", "target_key", "class_count", "collate", "tensors")
PLANE_OPTIONS = ("points", "noise", "wrong_labels", "copies")
SPECIFIC_OPTIONS = (
    *PLANE_OPTIONS,
    *DATASET_OPTIONS,
    *TAG_OPTIONS,
    *FOLDER_OPTIONS,
    *ARRAY_OPTIONS,
    *TABLE_OPTIONS,
    *FILE_OPTIONS,
    *IMAGE_OPTIONS,
    *MASK_OPTIONS,
    *BOX_OPTIONS,
    *TEXT_OPTIONS,
    *TOKEN_OPTIONS,
)
"""The options that apply to some data only. Setting one that does not apply draws a warning."""


class DataOptions(Options):
    """Where the data is, how it is split and augmented, and how it is loaded."""

    source: str | tuple[str, ...] = option(
        "fashion-mini",
        "A bundled dataset, a download, a folder, a file, or your own Dataset as file.py:Name. A "
        "list joins sources by class name.",
        editor="source",
    )
    points: int = option(
        1000,
        "How many points a 2d source generates, for training and validation together.",
        low=10,
        high=20_000,
    )
    noise: float = option(
        0.05,
        "How far a 2d source scatters its points: the standard deviation of a random shift along "
        "each axis. Its shapes reach from about -1 to 1.",
        low=0,
        high=1,
    )
    wrong_labels: float = option(
        0.0,
        "The share of a 2d source's points, in every split, that get the label of another class.",
        low=0,
        high=0.5,
    )
    copies: int = option(
        1,
        "How often a 2d source lists each point, slightly moved, as if it had been measured "
        "again. The copies share a point_id, which data.group_by can name.",
        low=1,
        high=20,
        advanced=True,
    )
    image_size: int | tuple[int, int] | Auto = option(
        "auto",
        "The size, in pixels, that images are resized to: the side of a square, or a height and a "
        "width. 'auto' is the size that pretrained weights expect. Without any, it keeps small "
        "images as they are, and uses 64 for large images or mixed sizes.",
        low=1,
        high=4096,
        pair=("height", "width"),
    )
    resize: Auto | Literal["squash", "crop", "pad"] = option(
        "auto",
        "How an image of other proportions is fitted to image_size. 'squash' stretches it, 'crop' "
        "keeps its centre, and 'pad' keeps all of it between black bars. 'auto' is what "
        "pretrained weights expect, and otherwise 'squash'.",
    )
    interpolation: Auto | Literal["bilinear", "bicubic"] = option(
        "auto",
        "How pixels are blended when an image is resized. 'auto' is what pretrained weights "
        "expect, and otherwise 'bilinear'.",
        advanced=True,
    )
    crop_share: float | Auto = option(
        "auto",
        "The share of each side that is kept, about the centre. At 0.875, an image is resized to "
        "256 pixels and cropped to 224. 'auto' is what pretrained weights expect, and otherwise 1.",
        low=0.5,
        high=1,
        advanced=True,
    )
    tokenizer: str = option(
        "auto",
        "How text becomes tokens: 'characters', 'bytes', 'words', or the tokenizer of hf:NAME, of "
        "a folder or of an earlier run. 'auto' is the model's own if it has one, and otherwise "
        "characters for a language model and words for a classifier.",
    )
    stored_tokenizer: str = option(
        "",
        "The tokenizer as a run stored it. It is filled in when the run is opened again, so that "
        "the tokenizer's folder, run or hub is not needed.",
        editor="none",
    )
    context: int = option(
        128,
        "The most tokens that the model sees at once. A corpus is divided into windows of this "
        "length, and a classifier's longer texts are cut to it.",
        label="Context (tokens)",
        low=1,
        high=2**17,
    )
    validation: float = option(
        0.1,
        "The share of each class, or the end of a corpus, that is held out if the source has no "
        "validation split.",
        label="Validation share",
        low=0,
        high=0.9,
    )
    loader: Auto | Literal["fast", "dataloader", "dali"] = option(
        "auto",
        "The loader that makes the batches. The run records what 'auto' chose, and why.",
        branch=True,
    )
    augment: tuple[Any, ...] = option(
        (),
        "The augmentations that training images go through, in order.",
        editor="none",
        branch=True,
    )
    corrections: str | tuple[tuple[str, Literal["exclude", "relabel"], str, int], ...] = option(
        "",
        "A CSV file that lists samples to exclude or to relabel. The data's own files stay as they "
        "are, and a run stores the rows that it used.",
        label="List of corrections",
        advanced=True,
        editor="corrections",
    )
    share: float = option(
        1.0,
        "The share of each class's training samples that is used.",
        label="Training share",
        low=0.0001,
        high=1,
        advanced=True,
    )
    folds: int | Literal["off"] = option(
        "off",
        "For cross-validation, pool the training and validation samples, and divide them into "
        "this many folds. One fold is the validation split, and the others are trained on.",
        low=2,
        high=MOST_FOLDS,
        advanced=True,
    )
    fold: int = option(
        1,
        "Which of the folds is the validation split, counting from 1.",
        low=1,
        high=MOST_FOLDS,
        advanced=True,
    )
    split_seed: int | Auto = option(
        "auto",
        "The seed that picks the validation split, the folds and the training share. 'auto' is "
        "the experiment's seed, so that each seed has another split.",
        low=0,
        high=2**31 - 1,
        advanced=True,
    )
    hold_back: bool = option(
        False,
        "Validate on half of the validation split, and score the other half once, at the end. "
        "Keeping the best weights or stopping early then cannot flatter the final score.",
        label="Hold back half",
        advanced=True,
    )
    channels: int | Auto = option(
        "auto",
        "How many channels the model sees: 1 for grey, 3 for colour, or any other number. Images "
        "that have more give their first ones. 'auto' looks at the images.",
        low=1,
        high=4096,
        advanced=True,
    )
    pixel_range: tuple[float, float] | tuple[tuple[float, float], ...] | Auto = option(
        "auto",
        "The pixel values that become black and white, as [low, high], or a list of such pairs "
        "with one for each channel. 'auto' keeps 8-bit images as they are, and finds the range of "
        "others from the training images.",
        advanced=True,
        pair=("low", "high"),
    )
    layout: Auto | Literal["class_folders", "file_names", "table"] = option(
        "auto",
        "Where the labels of a folder of images come from: the folders that the images lie in, "
        "the images' own names, or a table beside them.",
        label="Labels from",
        advanced=True,
    )
    name_pattern: str = option(
        "",
        "For labels in file names, a regular expression whose first group is the class, such as "
        "^([a-z]+)_ . If it is empty, the class is the name without its numbers.",
        advanced=True,
    )
    array_kind: (
        Auto
        | Literal["features", "ids", "images", "signals", "channels_by_steps", "steps_by_channels"]
    ) = option(
        "auto",
        "What the samples of an NPY, NPZ or HDF5 array are. 'auto' goes by their shape, and takes "
        "whole numbers as ids if the model starts with an embedding. 'signals' takes the shorter "
        "axis as the channels.",
        label="Array holds",
        advanced=True,
    )
    arguments: dict[str, Argument | list[Argument]] = option(
        {},
        "Keyword arguments for the class or the function of your own that the source names, such "
        "as root.",
        advanced=True,
    )
    input_keys: tuple[str | int, ...] = option(
        (),
        "The keys, or the positions from 0, of the fields of your Dataset's items that the model "
        "gets. If it is empty, they are all the tensors but the target.",
        advanced=True,
        editor="words",
    )
    target_key: str | int = option(
        "auto",
        "The key, or the position from 0, of the target in your Dataset's items.",
        advanced=True,
    )
    class_count: int | Auto = option(
        "auto",
        "How many classes your Dataset's class numbers stand for. 'auto' is the length of its "
        "attribute 'classes', or the highest number plus one.",
        low=1,
        high=10**6,
        advanced=True,
    )
    collate: str = option(
        "",
        "A function of your own, as file.py:name, that makes a batch from a list of your "
        "Dataset's items, such as by padding them.",
        label="Collate function",
        advanced=True,
    )
    tensors: Auto | Literal["untouched", "float32", "converted"] = option(
        "auto",
        "Whether your Dataset's tensors reach the model as they are, cast to float32, or "
        "converted as files are: to 8-bit images or standardised rows. 'auto' leaves them "
        "untouched, and warns where the model or an image option rules that out.",
        advanced=True,
    )
    max_bad: float = option(
        0.1,
        "Training stops once more than this share of the samples, and more than 5, are unreadable.",
        label="Most unreadable",
        low=0,
        high=1,
        advanced=True,
        branch=True,
    )
    label_column: str = option(
        "auto",
        "The name or number of the table's column that holds the classes or the values to predict.",
        advanced=True,
    )
    label_columns: tuple[str, ...] = option(
        (),
        "The table's columns of 0 and 1 that hold the labels, one column for each class.",
        advanced=True,
        editor="words",
    )
    tag_separator: str = option(
        "auto",
        "What separates the tags in a cell, such as '|', or 'space'. With 'none', each cell is one "
        "tag. 'auto' finds bars, semicolons, commas, spaces and lists in brackets.",
        advanced=True,
    )
    id_column: str = option(
        "auto",
        "The name or number of the table's column that names each row. It is no feature, and "
        "predictions repeat it.",
        advanced=True,
    )
    path_column: str = option(
        "auto",
        "The name or number of the table's column that holds the image files.",
        advanced=True,
    )
    group_by: str = option(
        "",
        "Rows with the same value in this column, such as a patient, stay in one split.",
        advanced=True,
    )
    ignore_columns: tuple[str, ...] = option(
        (), "The columns of a table that are not used as features.", advanced=True, editor="words"
    )
    column_types: dict[str, ColumnType] = option(
        {},
        "Makes each named column a feature of 'numbers', 'words', 'booleans' or 'dates', whatever "
        "it was guessed to be.",
        advanced=True,
    )
    date_order: Auto | Literal["day_first", "month_first"] = option(
        "auto", "Whether a table's date such as 03/04/2020 is in April or in March.", advanced=True
    )
    decimal: Auto | Literal[".", ","] = option(
        "auto", "The decimal mark of a table's numbers.", label="Decimal mark", advanced=True
    )
    encoding: str = option(
        "auto",
        "The encoding of a table or a text file, by Python's name for it, such as cp1252 or "
        "shift_jis. 'auto' reads UTF-8, UTF-16 and UTF-32, and refuses any other.",
        advanced=True,
    )
    delimiter: Auto | Literal[",", ";", "|", "tab", "space"] = option(
        "auto", "What separates the cells of a table that is saved as text.", advanced=True
    )
    sheet: str = option(
        "auto",
        "The name or number of the workbook's sheet that holds the table.",
        advanced=True,
    )
    mask_files: str = option(
        "auto",
        "The folder that holds the masks, or a pattern of their names, such as 1st_manual or "
        "*_labelIds.png. 'auto' goes by the usual names.",
        advanced=True,
    )
    mask_values: tuple[int | str, ...] = option(
        (),
        "The value or colour that each class has in the masks, such as [0, 128, 255] or "
        '["#000000", "#ff0000"]. If it is empty, they are found from the masks.',
        advanced=True,
        editor="words",
    )
    mask_others: Auto | Literal["nearest", "ignore", "foreground"] = option(
        "auto",
        "What mask pixels become whose value is no class: the class of the nearest value, ignored, "
        "or together one more class. 'auto' gives blurred and stray pixels a class from around "
        "them, and ignores the rest.",
        advanced=True,
    )
    ignore_index: int | Auto | Literal["none"] = option(
        "auto",
        "Mask pixels of this value are left out of the loss and the scores. 'auto' is 255 among "
        "class numbers, but not among grey levels such as 0, 128 and 255.",
        low=0,
        high=65_535,
        advanced=True,
    )
    mask_frame: Auto | Literal["upright", "stored"] = option(
        "auto",
        "Whether the mask of an image that EXIF turns was drawn on the upright image, or on its "
        "pixels as they are stored.",
        advanced=True,
    )
    annotation_format: Auto | Literal["coco", "voc", "yolo"] = option(
        "auto",
        "Which annotations of boxes are read, if a folder has several kinds. 'auto' prefers COCO "
        "to Pascal VOC, and that to YOLO.",
        advanced=True,
    )
    annotation_files: tuple[str, ...] = option(
        (),
        "The COCO files that are read, by their paths from the source. If it is empty, they are "
        "found by their names and contents.",
        advanced=True,
        editor="words",
    )
    box_format: Auto | Literal["xywh", "xyxy", "xyxy_from_1", "cxcywh"] = option(
        "auto",
        "What a box's four numbers are: a corner and a size (as in COCO), two corners, two corner "
        "pixels counted from 1 (Pascal VOC), or a centre and a size (YOLO).",
        advanced=True,
    )
    box_units: Auto | Literal["pixels", "file_pixels", "shares"] = option(
        "auto",
        "What boxes are measured in: pixels of the size that the annotation states, pixels of the "
        "image file whatever is stated, or shares of the image from 0 to 1.",
        advanced=True,
    )
    box_frame: Auto | Literal["upright", "stored"] = option(
        "auto",
        "Whether the boxes of an image that EXIF turns were drawn on the upright image, or on its "
        "pixels as they are stored.",
        advanced=True,
    )
    keep_difficult: bool = option(
        False,
        "Train on and score the objects that Pascal VOC marks as difficult, like any others.",
        advanced=True,
    )
    missing_labels: Auto | Literal["background", "ignore"] = option(
        "auto",
        "Whether an image without a YOLO label file shows no objects, or is left out. 'auto' is "
        "'background', with a warning if that is most of the images.",
        advanced=True,
    )
    sentence_columns: tuple[str, ...] = option(
        (),
        "The names or numbers of two columns: that of the sentences, and that of their "
        "translations. If it is empty, they are found by their names and contents.",
        advanced=True,
        editor="words",
    )
    text_column: str = option(
        "auto",
        "The name of the table's column that holds the texts. 'auto' goes by the columns' names "
        "and contents.",
        advanced=True,
    )
    group_by_length: bool = option(
        True,
        "Put texts of similar length in one batch, so that less time is spent on padding. The "
        "batches still come in random order.",
        advanced=True,
        branch=True,
    )
    quoted_cells: Auto | Literal["yes", "no"] = option(
        "auto",
        "Whether quotation marks around a tab-separated sentence were added by the program that "
        "saved it, and are removed. With 'no', they belong to the sentence.",
        advanced=True,
    )
    vocabulary: int = option(
        8000,
        "How many of the commonest words or characters are kept, in translation for each "
        "language. The rest become 'unknown'.",
        low=1,
        high=10**6,
        advanced=True,
    )
    max_tokens: int = option(
        60,
        "Pairs with a sentence of more tokens than this are left out.",
        low=1,
        high=4096,
        advanced=True,
    )
    workers: int | Auto = option(
        "auto",
        "How many threads decode images, or with 'dataloader' how many processes. As many threads "
        "prepare masks and boxes. 'auto' is one for each core, up to 16.",
        low=0,
        high=256,
        advanced=True,
        branch=True,
    )
    prefetch: int = option(
        2,
        "How many batches are prepared ahead. With 'dataloader', each worker prepares that many.",
        low=1,
        high=64,
        advanced=True,
        branch=True,
    )
    pin_memory: bool = option(
        True,
        "On CUDA, put batches in page-locked memory, which copies to the GPU faster.",
        advanced=True,
        branch=True,
    )
    non_blocking: bool = option(
        True,
        "On CUDA, copy the next batch to the GPU while this one trains.",
        advanced=True,
        branch=True,
    )
    persistent_workers: bool = option(
        True,
        "Keep the worker processes of 'dataloader' alive between epochs.",
        advanced=True,
        branch=True,
    )
    worker_seeding: bool = option(
        True,
        "Seed your own Dataset's random numbers by the seed, the epoch and the sample, whichever "
        "worker reads it. Without this, such a run does not resume exactly.",
        advanced=True,
    )
    draft: Auto | Literal["on", "off"] = option(
        "auto",
        "Let 'fast' decode JPEGs at 1/2, 1/4 or 1/8 size, near image_size, which loses fine "
        "detail. 'auto' does so if a trial changes pixels by under 1.5 of 255 on average.",
        label="Draft decoding",
        advanced=True,
    )
    cache: Auto | Literal["memory", "disk", "off"] = option(
        "auto",
        "Where 'fast' keeps decoded images. 'auto' is memory if they fit in half of the free "
        "memory, and disk otherwise.",
        advanced=True,
        branch=True,
    )
    cache_gb: float = option(
        8.0,
        "The largest size of the cache, in GiB. Images that do not fit are decoded in each epoch.",
        label="Cache size (GiB)",
        low=0,
        high=10**6,
        advanced=True,
        branch=True,
    )
    on_device: Auto | Literal["on", "off"] = option(
        "auto",
        "Keep the whole dataset in an NVIDIA GPU's memory, so that no batch has to be copied "
        "there. 'auto' does so if that leaves room for the model. The results are the same.",
        label="Keep on the GPU",
        advanced=True,
        branch=True,
    )
    rules: Auto | Literal[1, 2, 3] = option(
        "auto",
        "Which release's rules the data is read by. 'auto' is the newest. A run records the "
        "number, so that it reads its data in the same way after a reader has been corrected.",
        label="Reading rules",
        advanced=True,
        editor="none",
    )

    @classmethod
    def parse(cls, table: Any, where: str) -> Self:
        operations = parse_operations(as_table(table, where).get("augment", ()))
        _check_column_types(table.get("column_types", {}))
        parsed = super().parse({**table, "augment": ()}, where)
        parsed._check_fold()
        parsed._check_mask_values()
        parsed._check_pixel_range()
        _check_encoding(parsed.encoding)
        return parsed.model_copy(update={"augment": operations})

    def __hash__(self) -> int:
        """Listings are cached by their options. A dict has no hash, so its keys stand for it."""
        values = (frozenset(each) if isinstance(each, dict) else each for _, each in self)
        return hash(tuple(values))

    def _check_fold(self) -> None:
        if self.folds == "off":
            if self.fold > 1:
                raise InputError(
                    f"data.fold is {self.fold}, but data.folds is off. Set data.folds to the "
                    "number of folds, or data.fold to 1.",
                    "data.fold",
                )
        elif self.fold > self.folds:
            raise InputError(
                f"data.fold is {self.fold}, but there are only {self.folds} folds. Choose one "
                f"from 1 to {self.folds}, or raise data.folds.",
                "data.fold",
            )

    def _check_mask_values(self) -> None:
        for value in map(str, self.mask_values):
            is_number = re.fullmatch(r"[0-9]{1,5}", value) and int(value) <= 65_535
            if not (is_number or re.fullmatch(r"#[0-9a-fA-F]{6}", value)):
                raise InputError(
                    f"data.mask_values holds {repr(value)[:80]}. Give whole numbers from 0 to "
                    '65535, or colours such as "#ff0000".',
                    "data.mask_values",
                )

    def _check_pixel_range(self) -> None:
        ranges = self.pixel_ranges
        if self.pixel_range != "auto" and not (ranges and all(low < high for low, high in ranges)):
            raise InputError(
                "data.pixel_range must be [low, high] with low below high, such as [0, 4095].",
                "data.pixel_range",
            )

    @property
    def pixel_ranges(self) -> tuple[tuple[float, float], ...]:
        """`pixel_range` as a tuple of pairs, even if there is only one. It is empty for 'auto'."""
        match self.pixel_range:
            case "auto":
                return ()
            case (float() as low, float() as high):
                return ((low, high),)
        return tuple(pair for pair in self.pixel_range if isinstance(pair, tuple))

    @property
    def first_rules(self) -> bool:
        """Whether the data is read as the first release read it, for one of its runs."""
        return self.rules == 1

    def seed_of_split(self, seed: int) -> int:
        """The seed that splits the data of an experiment whose own seed is `seed`."""
        return seed if self.split_seed == "auto" else self.split_seed

    def to_table(self) -> dict[str, Any]:
        table = self.model_dump(mode="json", exclude={"augment"})
        if self.corrections == "":  # Saved studies know an experiment by a hash of its table.
            del table["corrections"]
        if PLANES.keys().isdisjoint(self.sources):
            for name in PLANE_OPTIONS:
                if table[name] == DataOptions.model_fields[name].default:
                    del table[name]
        for name in (*TOKEN_OPTIONS, "stored_tokenizer"):
            if table[name] == DataOptions.model_fields[name].default:
                del table[name]
        return table | {"augment": [operation.to_table() for operation in self.augment]}

    @property
    def sources(self) -> tuple[str, ...]:
        """`source` as a tuple, even if there is only one."""
        return (self.source,) if isinstance(self.source, str) else self.source

    @property
    def corrections_file(self) -> Path | None:
        """The list of corrections, unless there is none or a run has put its rows in its place."""
        is_file = isinstance(self.corrections, str) and self.corrections
        return Path(str(self.corrections)) if is_file else None

    @property
    def tokenizer_path(self) -> Path | None:
        """The folder or the run that the tokenizer is read from, if `tokenizer` names one."""
        if self.tokenizer in BUILT_IN_TOKENIZERS or self.tokenizer.startswith("hf:"):
            return None
        return Path(self.tokenizer)

    @property
    def stored_corrections(self) -> list[StoredCorrection]:
        """The rows that a run used. It reads these, and not the file, which may have changed."""
        if isinstance(self.corrections, str):
            return []
        return [StoredCorrection(*row) for row in self.corrections]

    @property
    def is_built_in(self) -> bool:
        """Whether every source is bundled, generated or downloaded, and so not the user's own."""
        return {*bundled.datasets(), *GENERATED, *DOWNLOADS}.issuperset(self.sources)

    def anchored(self, folder: Path | None) -> Self:
        """A copy with absolute paths. Relative ones start at `folder`, or at the current one."""
        sources = tuple(_anchored(source, folder) for source in self.sources or ("",))
        if len(set(sources)) < len(sources):
            raise InputError("data.source lists a source twice. Remove one.", "data.source")
        collate = self.collate and absolute_reference(self.collate, folder, "data.collate")
        source = sources if len(sources) > 1 else sources[0]
        paths = {"source": source, "collate": collate}
        if self.tokenizer_path is not None:
            paths["tokenizer"] = absolute(self.tokenizer, folder, "data.tokenizer")
        if self.corrections_file is not None:
            paths["corrections"] = absolute(str(self.corrections), folder, "data.corrections")
        return self.model_copy(update=paths)


def _check_column_types(types: object) -> None:
    known = get_args(ColumnType)
    for name, kind in as_table(types, "data.column_types").items():
        if kind not in known:
            raise InputError(
                f"data.column_types gives '{name}' the type {repr(kind)[:80]}. Use one of: "
                f"{', '.join(known)}.",
                "data.column_types",
            )


def _check_encoding(name: str) -> None:
    if name == "auto":
        return
    try:
        "a".encode(name)  # This refuses codecs that are not for text, such as zip.
        is_known = codecs.lookup(name).name not in _ESCAPING_CODECS
    except (LookupError, ValueError):
        is_known = False
    if not is_known:
        raise InputError(
            f"data.encoding is {repr(name)[:80]}, which is no encoding of text files. Use Python's "
            "name for one, such as cp1252 (Western Windows), cp1251, gb18030 or shift_jis.",
            "data.encoding",
        )


def _anchored(source: str, folder: Path | None) -> str:
    if source in bundled.datasets() or source in DOWNLOADS or source in GENERATED:
        return source
    if is_live(source):
        return source
    if is_on_host(source):
        check_source_on_host(source)
        return source
    if source.startswith("torchvision:"):
        raise InputError(
            f"Unknown download '{source}'. {suggest(source, DOWNLOADS)}", "data.source"
        )
    if not source.strip() or "\0" in source:
        raise InputError("data.source must name a bundled dataset or a path.", "data.source")
    path = absolute(source, folder, "data.source")
    if is_module_reference(source) and not os.path.lexists(path):
        return absolute_reference(source, folder, "data.source")
    return path

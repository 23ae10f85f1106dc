"""Reads COCO annotations: one JSON file, or a folder with one for each split."""

import json
import math
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workbench_core.backend.data import images
from workbench_core.backend.data.images import MAX_PIXELS, BadSample
from workbench_core.backend.data.listing import (
    TRAIN,
    Listing,
    Problem,
    Progress,
    listing_of,
    split_within,
)
from workbench_core.backend.data.sources.file_finder import FileFinder
from workbench_core.backend.data.sources.sheet import decode_text
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.objects import Objects, Scene
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.data_options import DataOptions

MAX_BYTES = 2 * 2**30
_PARTS = ("images", "annotations", "categories")
_OTHER_KINDS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info", ".")


def read(path: Path, options: DataOptions, progress: Progress, masks: bool = False) -> Listing:
    if find_spec("pycocotools") is None:
        raise InputError("pycocotools is not installed. Install Trickbench with its 'coco' extra.")
    documents = {file: _document(file, progress) for file in documents_in(path)}
    root = path if path.is_dir() else path.parent
    root = root.parent if root.name.lower() == "annotations" else root
    named = (each for document in documents.values() for each in document["categories"].items())
    classes = list(dict.fromkeys(name for _, name in named))
    names, scenes, splits, dropped = [], [], [], Counter[str]()
    problems: list[Problem] = []
    finder = FileFinder(root, progress)
    for file, document in documents.items():
        split = split_within(*file.relative_to(root).parts) if len(documents) > 1 else None
        by_id: dict[str, Scene] = {}
        for count, image in enumerate(document["images"]):
            if count % 2000 == 0:
                progress("Finding the images", count, len(document["images"]))
            try:
                name = _find(image, file, root, finder)
                scene = _scene(image, root / name)
            except BadSample as error:
                problems.append(Problem(str(image["file_name"]), f"{error} ({file.name})"))
                continue
            by_id[str(image["id"])] = scene
            names.append(name)
            scenes.append(scene)
            splits.append(split or TRAIN)
        labels = {key: classes.index(name) + 1 for key, name in document["categories"].items()}
        known = {str(image["id"]) for image in document["images"]}
        for annotation in document["annotations"]:
            if (owner := by_id.get(key := str(annotation.get("image_id")))) is not None:
                dropped[_add(annotation, owner, labels, masks)] += 1
            elif key not in known:
                dropped["name an image that is not listed"] += 1
    warnings = [f"Annotations that {why} are left out: {n:,}." for why, n in dropped.items() if why]
    if not any(scene.annotations for scene in scenes):
        cause = [
            *warnings,
            *(f"{each.path}: {each.reason}." for each in problems),
            "It lists none.",
        ]
        raise InputError(f"{path} has no usable annotations. {cause[0]}")
    store = FileStore(root, names)
    found = {"classes": classes, "problems": problems, "warnings": warnings}
    return listing_of(store, Objects(store, scenes, masks), splits, **found)


def documents_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted([*path.glob("*.json"), *path.glob("[!._]*/*.json")])
    found = [file for file in found if not file.name.startswith(_OTHER_KINDS)]
    in_splits = [f for f in found if split_within(*f.relative_to(path).parts) is not None]
    if in_splits or len(found) == 1:
        return in_splits or found
    what = "several JSON files, none named train or val" if found else "no JSON file"
    raise InputError(f"{path} holds {what}. Name the file of COCO annotations itself.")


def _document(file: Path, progress: Progress) -> dict[str, Any]:
    """With `categories` as names by id, in the order of the ids."""
    progress(f"Reading {file.name}", 0, 0)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over the limit of 2 GiB. Split it.")
    try:
        document = json.loads(decode_text(file.read_bytes(), file, "UTF-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {first_line(error)}. Name a COCO file.") from None
    for part, keys in zip(_PARTS, ({"id", "file_name"}, set(), {"id", "name"}), strict=True):
        items = document.get(part) if isinstance(document, dict) else None
        if not (
            isinstance(items, list) and all(isinstance(i, dict) and keys <= set(i) for i in items)
        ):
            each = f", each with {' and '.join(sorted(keys))}" * bool(keys)
            raise InputError(f"{file} is not COCO JSON: it needs a list of '{part}'{each}.")
        if keys and len({str(item["id"]) for item in items}) < len(items):
            raise InputError(f"{file} gives two of its {part} the same id. Number them apart.")
    ordered = sorted(document["categories"], key=lambda each: str(each["id"]).zfill(20))
    return document | {"categories": {str(each["id"]): str(each["name"]) for each in ordered}}


def _find(image: dict[str, Any], file: Path, root: Path, finder: FileFinder) -> str:
    """Beside the file, in a folder named after it, or else anywhere below the root."""
    name, split = str(image["file_name"]).replace("\\", "/"), file.stem.rpartition("_")[2]
    for folder in (file.parent, root / split, root / "images" / split):
        if "\0" not in name and len(name) < 250 and (folder / name).is_file():
            return (
                str((folder / name).absolute())
                if name[0] == "/"
                else (folder.relative_to(root) / name).as_posix()
            )
    return finder.find(name)


def _scene(image: dict[str, Any], file: Path) -> Scene:
    size = image.get("height"), image.get("width")
    if not (_numbers(size) and all(1 <= side <= MAX_PIXELS for side in size)):  # type: ignore[operator]
        size = images.header(str(file))[1:]
    height, width = map(int, size)  # type: ignore[arg-type]
    if height * width > MAX_PIXELS:
        raise BadSample(f"annotated as {width}x{height}, which is too large")
    return Scene(height, width)


def _numbers(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(
        type(value) in (int, float) and abs(value) < 1e9 and not math.isnan(value)
        for value in values
    )


def _add(annotation: dict[str, Any], scene: Scene, labels: dict[str, int], masks: bool) -> str:
    """Returns what is wrong with it, or nothing once it has been added to the scene."""
    box: Any = annotation.get("bbox")
    if (label := labels.get(str(annotation.get("category_id")))) is None:
        return "name a category that is not listed"
    if not (_numbers(box) and len(box) == 4 and min(box[2:]) > 0):
        return "have no box of positive size"
    area = annotation["area"] if _numbers([annotation.get("area")]) else box[2] * box[3]
    kept = {"bbox": box, "category_id": label, "area": area}
    kept["iscrowd"] = int(annotation.get("iscrowd") in (1, "1"))
    if masks:
        if not (shape := _segmentation(annotation.get("segmentation"), scene)):
            return "have no usable segmentation"
        kept["segmentation"] = shape
    scene.annotations.append(kept)
    return ""


def _segmentation(shape: Any, scene: Scene) -> Any:
    """Checked here, since pycocotools trusts its input with its memory."""
    if isinstance(shape, list):
        reach = 4 * max(scene.height, scene.width)
        whole = (p for p in shape if _numbers(p) and len(p) >= 6 and len(p) % 2 == 0)
        return [polygon for polygon in whole if max(map(abs, polygon)) <= reach]
    if not isinstance(shape, dict) or shape.get("size") != [scene.height, scene.width]:
        return None
    counts = shape.get("counts")
    if isinstance(counts, str):
        return shape if counts.isascii() and counts else None
    fits = _numbers(counts) and sum(counts) == scene.height * scene.width and min(counts) >= 0  # type: ignore[arg-type]
    return shape if fits else None

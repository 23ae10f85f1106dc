"""Parses YOLO's files: one image's labels, the class names, and data.yaml or obj.data."""

from pathlib import Path
from typing import NamedTuple

from workbench_core.backend.data.formats.annotation_text import decode, parse_numbers, read_bytes
from workbench_core.backend.data.formats.outlines import extent_of, is_polygon
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.splits import split_named
from workbench_core.errors import InputError, first_line

_MAX_CONFIG_BYTES = 2**20


class YoloObject(NamedTuple):
    """One line of a label file."""

    number: int
    """The number of its class."""
    box: list[float]
    """The centre and the size."""
    polygon: list[float] | None


class Config(NamedTuple):
    """What Ultralytics's data.yaml or Darknet's obj.data says."""

    names: dict[int, str] | str
    """The name of each class by its number, or else the path of a file of names."""
    base: str
    """The folder that the other paths start from."""
    splits: list[tuple[int, str]]
    """Each split with the path of a folder of images, or of a list of them."""
    has_keypoints: bool


def read_labels(file: Path, has_keypoints: bool) -> list[YoloObject]:
    """Raises `BadSample` if any line is neither a box nor a polygon."""
    objects = []
    for count, line in enumerate(decode(read_bytes(file), "auto").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        found = _object(line, has_keypoints)
        if found is None:
            raise BadSample(
                f"line {count} is not the number of a class with a box or a polygon: "
                f"{line.strip()[:60]!r}"
            )
        objects.append(found)
    return objects


def _object(line: str, has_keypoints: bool) -> YoloObject | None:
    cells = [cell.rstrip(",") for cell in line.split()]
    if len(cells) == 1:
        cells = cells[0].split(",")
    numbers = parse_numbers([cell.replace(",", ".") for cell in cells])
    if not numbers or len(numbers) < 5 or numbers[0] < 0 or numbers[0] % 1:
        return None
    number, points = int(numbers[0]), numbers[1:]
    if len(points) <= 5 or has_keypoints:  # A fifth number is a detector's confidence.
        return YoloObject(number, points[:4], None)
    if not is_polygon(points):
        return None
    left, top, right, bottom = extent_of([points])
    box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    return YoloObject(number, box, points)


def read_lines(file: Path, encoding: str) -> list[str]:
    """The stripped lines of a list of names or paths. Raises `InputError`."""
    try:
        return [line.strip() for line in decode(read_bytes(file), encoding).splitlines()]
    except BadSample as error:
        raise InputError(f"{file} is {error}.") from None


def read_names(file: Path, encoding: str) -> dict[int, str]:
    """Each line names the class of that number, counting from 0."""
    return {number: name for number, name in enumerate(read_lines(file, encoding)) if name}


def read_config(file: Path, encoding: str) -> Config:
    """Raises `InputError` if the file is damaged."""
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in read_lines(file, encoding))
        settings: dict[str, object] = {key.strip(): value.strip() for key, _, value in pairs}
    else:
        settings = _read_yaml(file, encoding)
    splits = []
    for key, value in settings.items():
        split = split_named(key)
        for path in value if isinstance(value, list) else [value]:
            if split is not None and isinstance(path, str) and path not in ("", "null", "~"):
                splits.append((split, path))
    base = settings.get("path")
    names = _names(file, settings.get("names", ""))
    return Config(names, base if isinstance(base, str) else "", splits, "kpt_shape" in settings)


def _read_yaml(file: Path, encoding: str) -> dict[str, object]:
    import yaml

    try:
        # This loader runs no code, and leaves classes such as `no` and `010` as text.
        settings = yaml.load(decode(read_bytes(file, _MAX_CONFIG_BYTES), encoding), yaml.BaseLoader)
    except BadSample as error:
        raise InputError(f"{file} is {error}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1} cannot be parsed" if mark else first_line(error)
        raise InputError(f"{file} is not YAML: {cause}. Correct it.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{file} is no YOLO data.yaml. It needs the keys 'train' and 'names'.")
    return settings


def _names(file: Path, names: object) -> dict[int, str] | str:
    if isinstance(names, str):
        return names
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if isinstance(names, dict) and all(
        key.isdecimal() and len(key) < 10 and isinstance(name, str) for key, name in names.items()
    ):
        return {int(key): name.strip() for key, name in names.items() if name.strip()}
    raise InputError(f"'names' in {file} must list the classes, as in names: [cat, dog].")

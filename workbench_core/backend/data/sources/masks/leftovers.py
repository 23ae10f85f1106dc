"""Reports the images and masks that are in no pair."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from workbench_core.backend.data.problems import problem
from workbench_core.backend.data.sources.masks import names
from workbench_core.backend.data.sources.masks.names import File
from workbench_core.backend.data.sources.masks.pairing import Pairing
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.reading import Ignored

_MOST_FIGURES = 10
"""A folder with no more images than this, and no telling name, may hold a manual's figures."""


def report_leftovers(root: Path, pairing: Pairing, remarks: Remarks) -> list[SampleProblem]:
    """Adds what is no fault to `remarks`, and returns the faults."""
    used_folders = {File.at(path).folder for pair in pairing.pairs for path in pair}
    _report_images(pairing.without_mask, used_folders, remarks)
    orphans = [mask for mask in pairing.without_image if mask.folder in used_folders]
    if elsewhere := [mask for mask in pairing.without_image if mask.folder not in used_folders]:
        _ignore(elsewhere, "mask", "no image has the same name", remarks)
    if pairing.passed_over:
        _ignore(pairing.passed_over, "mask", "other masks are used; see data.mask_files", remarks)
    if pairing.close_call:
        used, other = pairing.close_call
        remarks.warnings.append(
            f"Some images have several masks, and only one is used: {used.path}, but not "
            f"{other.path}. Name the right ones in data.mask_files. If each shows another class "
            "or object, merge them into one mask."
        )
    return [
        *(
            problem(root / file.path, "another image has the same name")
            for file in pairing.namesakes
        ),
        *(problem(root / file.path, "it has no image") for file in orphans),
    ]


def _report_images(images: list[File], used_folders: set[str], remarks: Remarks) -> None:
    count_in = Counter(image.folder for image in images)
    is_many = len(images) > _MOST_FIGURES
    scattered, unlabelled, figures = [], [], []
    for image in images:
        is_named = names.split_of(image.folder) is not None or bool(names.role_words(image.folder))
        if image.folder in used_folders:
            scattered.append(image)
        elif is_named or (is_many and count_in[image.folder] > 1):
            unlabelled.append(image)
        else:
            figures.append(image)
    for group in (scattered, unlabelled, figures):
        if group:
            _ignore(group, "image", "no mask", remarks)
    if unlabelled:
        remarks.warnings.append(
            f"Left out {_describe(unlabelled, 'image')}, where none has a mask. If they do have "
            "masks, name those in data.mask_files."
        )
    if scattered:
        remarks.warnings.append(
            f"Left out {counted(len(scattered), 'image')} with no mask among those that have one, "
            f"such as {scattered[0].path}. To train on an image without objects, give it a blank "
            "mask."
        )


def _ignore(files: list[File], noun: str, reason: str, remarks: Remarks) -> None:
    remarks.ignored.append(Ignored(what=_describe(files, noun), reason=reason))


def _describe(files: list[File], noun: str) -> str:
    return f"{counted(len(files), noun)} in {list_folders(file.folder for file in files)}"


def list_folders(folders: Iterable[str]) -> str:
    return list_names([folder or "the top folder" for folder in dict.fromkeys(folders)], 3)

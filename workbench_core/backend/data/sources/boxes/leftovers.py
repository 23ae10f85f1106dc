"""Names the images and annotation files of a source that are not used."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from workbench_core.backend.data.sources.boxes.annotations import Annotations
from workbench_core.backend.data.sources.boxes.tree import Tree, folder_of
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.reading import Ignored

_MOST_FOLDERS = 8
_TABLES_AND_DOCUMENTS = (".json", ".jsonl", ".xml", ".csv", ".tsv")


def leftovers(tree: Tree, found: Annotations, reasons: dict[str, str]) -> Iterator[Ignored]:
    """`reasons` says of each file that looks like annotations why it would be unused."""
    known = {*found.files, *found.explained, *(image.name for image in found.images)}
    unlisted = [image for image in tree.images() if image not in known]
    yield from _by_folder(unlisted, "image", "no annotations that are used name them")
    by_reason = defaultdict(list)
    for file in dict.fromkeys([*reasons, *tree.ending_in(*_TABLES_AND_DOCUMENTS)]):
        if file not in known:
            reason = reasons.get(file, "not COCO's, Pascal VOC's or YOLO's annotations of objects")
            by_reason[reason].append(file)
    for reason, files in by_reason.items():
        yield from _by_folder(files, "file", reason)


def _by_folder(files: list[str], noun: str, reason: str) -> Iterator[Ignored]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[folder_of(file)].append(file)
    groups = list(by_folder.items())
    for folder, group in groups[:_MOST_FOLDERS]:
        if noun == "file" and len(group) <= 4:
            yield Ignored(what=", ".join(group), reason=reason)
        else:
            what = f"{counted(len(group), noun)} in {folder or 'the top folder'}"
            yield Ignored(what=f"{what}, such as {posixpath.basename(group[0])}", reason=reason)
    if rest := groups[_MOST_FOLDERS:]:
        count = sum(len(group) for _, group in rest)
        what = f"{counted(count, noun)} in {counted(len(rest), 'other folder')}"
        yield Ignored(what=what, reason=reason)

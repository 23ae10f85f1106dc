"""Collects a folder's images with their classes and splits, and what is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.image_files import ImageFiles
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.stores import FileStore
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.reading import Ignored


@dataclass
class LabelledFiles:
    """A listing in the making. `names`, `classes` and `splits` have an item for each image."""

    images: ImageFiles
    layout: str
    names: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    splits: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    """The tables that some of the classes or splits were read from."""
    splits_from: str = "folders for the splits"

    def add(
        self, names: Sequence[str], classes: Sequence[str], split: int, folder: Path, why_not: str
    ) -> None:
        """Adds images of `folder`. Those whose class is "" are left out, for the reason given."""
        kept = [
            (name, class_name)
            for name, class_name in zip(names, classes, strict=True)
            if class_name
        ]
        self.names += [name for name, _ in kept]
        self.classes += [class_name for _, class_name in kept]
        self.splits += [split] * len(kept)
        self.leave_out(len(names) - len(kept), folder, why_not)

    def known_only(self, classes: Sequence[str]) -> list[str]:
        """The classes, with "" in place of any that no image has had so far."""
        known = set(self.classes)
        return [name if name in known else "" for name in classes]

    def leave_out(self, count: int, folder: Path, reason: str) -> None:
        if count:
            what = f"{counted(count, 'image')} in {self.images.name_of(folder) or folder.name}"
            self.ignored.append(Ignored(what=what, reason=reason))
            self.warnings.append(f"Left out {what}: {reason}.")

    def leave_out_folders(self, folders: Sequence[Path]) -> None:
        """For the folders that lie beside those of the splits."""
        if folders:
            what = list_names(folder.name for folder in folders)
            self.ignored.append(Ignored(what=what, reason="not named train, val or test"))
            self.warnings.append(f"Left out {what}: not named train, val or test.")

    def listing(self) -> Listing:
        layout = self.layout
        if set(self.splits) != {TRAIN}:
            layout += f", and {self.splits_from}"
        self.images.directly_in(self.images.root)
        self.images.other_files -= set(map(self.images.name_of, self.tables))
        return Listing(
            FileStore(self.images.root, self.names),
            Images(),
            ClassLabels.from_names(self.classes),
            np.array(self.splits, np.int8),
            problems=self.images.problems,
            warnings=self.warnings,
            layouts=[layout],
            ignored=[*self.ignored, *self.images.ignored_files()],
            other_files=self.tables,
        )

"""Alternating flips."""

from functools import cached_property

import numpy as np
import torch

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.backend.tricks.augmenting import Augmenting
from workbench_core.backend.tricks.base import Code, ShortCode
from workbench_core.spec.catalog.augmentations import Flip
from workbench_core.spec.catalog.snippets import IMPORT_V2, Snippet

_PLAIN = """\
mirrored = (turns[samples] + epoch) % 2 == 1  # Each image's turn, 0 or 1, is drawn once.
inputs = torch.where(mirrored[:, None, None, None], inputs.flip({dim}), inputs)"""
_SHORT_DATASET = """\
class AlternatingFlips(Dataset):
    def __init__(self, samples, seed):
        self.samples = samples
        self.turns = torch.randint(2, (len(samples),), generator=torch.manual_seed(seed))
        self.flip = v2.Random{direction}Flip(p=1)
        self.epoch = 0

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        inputs, targets = self.samples[index]
        if (self.turns[index] + self.epoch) % 2:
            return {flipped}
        return inputs, targets"""


class AlternatingFlips(Augmenting):
    """Mirrors each image at random in the first epoch, and the other way in each next one."""

    @cached_property
    def _plan(self) -> AugmentPlan:
        """The plan with this trick, which the window asks about while it is still off."""
        if self.is_on:
            return self.task.preprocessing.augmentation
        return self.task.preprocessing.with_tricks([self.entry.name]).augmentation

    @property
    def _position(self) -> int:
        position = self._plan.alternating
        assert position is not None
        return position

    @property
    def _direction(self) -> str:
        flip = self._plan.on_batch[self._position].arguments
        assert isinstance(flip, Flip)
        return flip.direction

    def warning(self) -> str | None:
        listed = self.task.dataset.options.augment[self._position :]
        if listed and isinstance(flip := listed[0].arguments, Flip) and flip.p != 0.5:
            return (
                "Alternating flips mirror half of the images in each epoch, so the flip's chance "
                f"of {flip.p:g} has no effect."
            )
        return None

    def code(self) -> Code:
        if not self.task.dataset.inputs.are_images:
            return {}
        return {"data": Snippet(_PLAIN.format(dim=3 if self._direction == "horizontal" else 2))}

    def short_code(self) -> ShortCode:
        targets = self.task.dataset.targets
        flipped = "self.flip(inputs), targets"
        if targets.spatial:
            flipped = "self.flip(inputs, targets)"
        elif isinstance(targets, SameImages):
            flipped = "self.flip(inputs), self.flip(targets)"
        definition = _SHORT_DATASET.format(direction=self._direction.title(), flipped=flipped)
        imports = (IMPORT_V2, "from torch.utils.data import Dataset")
        code: Code = {
            "helpers": Snippet(definition, imports=imports),
            "train_set": Snippet("train_set = AlternatingFlips(train_set, SEED)"),
            "epoch": Snippet("train_set.epoch = epoch"),
        }
        return ShortCode(code)

    def compare_pictures(self) -> None:
        plan = self._plan
        others = set(plan.on_batch) - {self._position}
        changed = []
        for index, picture in self.some_images():
            image = torch.tensor(picture).permute(2, 0, 1)[None]
            by_epoch = [image.clone(), image.clone()]
            for epoch, copy in enumerate(by_epoch):
                plan.apply(copy, np.array([index]), epoch, done=others)
            changed.append([not torch.equal(copy, image) for copy in by_epoch])
        first, second = np.array(changed, bool).reshape(-1, 2).T
        self.prove(
            bool((first ^ second).any()),
            "The images that were compared look the same when they are mirrored.",
            images_compared=len(changed),
            mirrored_in_first_epoch=int(first.sum()),
            mirrored_in_second_epoch=int(second.sum()),
            mirrored_in_both=int((first & second).sum()),
        )

"""Reads COCO annotations with their segmentations."""

from functools import partial

from workbench_core.backend.data.sources import coco

read = partial(coco.read, masks=True)

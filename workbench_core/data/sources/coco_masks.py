"""Reads COCO annotations with their segmentations."""

from functools import partial

from workbench_core.data.sources import coco

read = partial(coco.read, masks=True)

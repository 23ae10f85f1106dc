"""Reads the data, splits it, and turns it into batches.

A reader (`sources/`) lists a source as a store of samples, their kind of input (`inputs/`) and
their targets (`targets/`). `dataset.py` joins and splits the listings, `preprocessing.py` says
how a sample is prepared, and a loader (`loaders/`) makes the batches.
"""

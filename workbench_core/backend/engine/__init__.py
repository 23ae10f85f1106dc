"""Turns an experiment into a run: the step, the loop, checkpoints and the worker processes."""

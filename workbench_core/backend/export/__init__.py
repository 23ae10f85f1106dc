"""Exports a run: as a plain PyTorch script, as a model file, as a report, or as its metrics."""

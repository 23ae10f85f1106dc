"""Verdicts, the tuner, branches and the queue."""

"""Adds an entry to a registry for the length of one test."""

from contextlib import contextmanager


@contextmanager
def registered(registry, entry):
    """Inside the `with` block, experiments in this process can name the entry."""
    registry.add(entry)
    try:
        yield entry
    finally:
        registry.remove(entry.name)

"""Reads a run's records, and says what is wrong with it and what to change. It needs no torch."""

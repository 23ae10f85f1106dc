"""Writes the short script: an experiment as someone would write it by hand, and keep."""

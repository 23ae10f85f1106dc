"""Carries the caller's live modules and Datasets to the processes that train with them."""

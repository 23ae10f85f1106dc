"""Turns text into the ids that language models and text classifiers take."""

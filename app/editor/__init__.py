"""The model graph."""

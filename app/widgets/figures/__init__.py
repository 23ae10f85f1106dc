"""Saving what a widget shows as a figure: reading it, and the dialog with the preview."""

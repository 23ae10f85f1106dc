"""Finds images in different splits that are resized, recompressed or retouched copies."""

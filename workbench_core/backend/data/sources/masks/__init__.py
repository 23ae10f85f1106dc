"""Finds the mask of each image, and decides what the values in the masks mean."""

"""Reads a user's own `Dataset`s, with their splits and their collate function."""

"""Finds, imports and records the user's own Python code. `user_code` adds trust to it."""

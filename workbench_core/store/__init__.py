"""Reads and writes run files, and the folder beside a live run that makes it safe to kill."""

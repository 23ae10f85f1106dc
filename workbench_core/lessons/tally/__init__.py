"""A teacher's tally of a folder of answers files."""

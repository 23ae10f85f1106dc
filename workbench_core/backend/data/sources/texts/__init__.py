"""Reads texts that each have a class: from tables, or from class folders of text files."""

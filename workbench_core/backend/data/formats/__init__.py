"""Parsers for folders, tables and JSON files. The readers and prediction share them."""

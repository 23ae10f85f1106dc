"""Turns a table's columns of text into the numbers that a model takes."""

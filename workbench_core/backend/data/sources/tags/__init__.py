"""Reads samples that have any number of tags each.

`reader` takes any source. For a table, `columns` finds the labels, `flags` or `lists` reads them,
and `table` puts them together with the samples.
"""

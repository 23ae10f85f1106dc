"""Studies whose truth is known, judged by the product's own functions.

The tests run a few hundred of each, and `benchmarks/intervals.py` prints the full tables.
"""

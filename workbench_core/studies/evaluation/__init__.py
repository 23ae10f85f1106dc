"""The scores of one trained run on one split, with intervals over the choice of samples.

`classifier` and `class_intervals` treat a task in which every sample has a class, and
`metric_intervals` any other. `labels` and `average_precision` add the scores on each label where
a sample can have several. `wording` puts the result into sentences and tables.
"""

"""The scores of one trained run on one split, with intervals over the choice of samples.

`classifier` and `class_intervals` treat a task in which every sample has a class, and
`metric_intervals` any other. `labels` and `average_precision` add the scores on each label where
a sample can have several. `curves` computes the ROC, precision-recall and calibration curves, and
`curve_kinds` describes them for drawing. `wording` puts the result into sentences and tables, and
`views` names the parts of it that can be saved.
"""

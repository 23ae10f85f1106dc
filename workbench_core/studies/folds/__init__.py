"""Cross-validation.

`experiments` makes an experiment for each fold, which verdicts use too. `study` trains them and
sums up their scores, and `wording` puts the result into sentences and a table.
"""

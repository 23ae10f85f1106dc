"""Does a change help? A verdict compares two arms, the experiment without it and with it.

`compare` puts together what `speed`, `memory` and `quality` measure, and `ablation` repeats that
for every trick that is on. The results are the models in `spec/protocol/verdicts.py`.
"""

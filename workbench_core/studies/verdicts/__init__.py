"""Does a change help? A verdict compares two arms, the experiment without it and with it.

`arms` and `ablation` say what to compare, `speed` and `memory` measure short trials, `training`
gets the whole runs, and `quality` judges them. `compare` puts these together into the models of
`spec/protocol/verdicts.py`, and `wording` and `method` put those into words.
"""

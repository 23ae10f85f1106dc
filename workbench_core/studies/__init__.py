"""Questions that take many runs to answer. Workers do the training, so nothing here needs torch."""

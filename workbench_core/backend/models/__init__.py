"""Builds the `nn.Module` for each model that an experiment names. `factory.py` is the way in."""

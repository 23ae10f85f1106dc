"""The kinds of input that a model can take. Each kind is one subclass of `base.Inputs`."""

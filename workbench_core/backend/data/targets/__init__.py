"""The kinds of target that a model can learn. Each kind is one subclass of `base.Targets`."""

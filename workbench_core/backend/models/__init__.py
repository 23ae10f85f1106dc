"""Builds a model graph into an `nn.Module`, and infers its shapes."""

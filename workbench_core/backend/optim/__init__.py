"""Builds the optimizer that an experiment asks for."""

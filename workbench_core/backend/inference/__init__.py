"""Loads a trained run's model, evaluates it and predicts with it."""

"""What the engine and the tricks share: the state of the training step, and the ranks."""

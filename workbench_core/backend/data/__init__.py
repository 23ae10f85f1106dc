"""Sources, splits, sample order and loaders."""

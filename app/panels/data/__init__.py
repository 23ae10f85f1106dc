"""The data: its form, its audit, its augmentation and the benchmark of the loaders."""

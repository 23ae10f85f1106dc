"""The data: its form, its audit, its augmentation and the race of the loaders."""

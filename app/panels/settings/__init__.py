"""The data, training and trick panels, generated from the catalog."""

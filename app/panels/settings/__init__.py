"""The training form and the trick toggles, which are generated from the catalog."""

"""One module for each entry of `spec.catalog.providers.PROVIDERS`. `base.py` has the interface."""

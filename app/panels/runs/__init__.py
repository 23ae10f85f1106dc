"""Listing, comparing and evaluating runs, and predicting with them."""

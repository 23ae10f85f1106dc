"""Past and live runs."""

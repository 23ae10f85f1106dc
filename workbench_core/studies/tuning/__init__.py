"""The tuner searches the toggles by short trials: for speed, or to fit a memory budget."""

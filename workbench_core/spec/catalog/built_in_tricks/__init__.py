"""The entries of the built-in tricks, by stage. `catalog.tricks` puts the stages in order."""

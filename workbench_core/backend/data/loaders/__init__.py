"""Three loaders with one interface. All give the same samples in the same order."""

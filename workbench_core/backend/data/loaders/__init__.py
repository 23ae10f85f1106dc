"""Three loaders behind one interface, which give the same samples in the same order."""

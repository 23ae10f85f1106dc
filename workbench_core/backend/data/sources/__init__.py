"""A module for each layout that data can have on disk. Each lists a source as a `Listing`."""

"""One reader for each way that data lies on disk."""

"""Models of the transformers library. It is an extra, so it is imported only where it is used."""

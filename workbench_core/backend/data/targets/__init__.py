"""What samples are to be mapped to, where that is not a class."""

"""What the Python API returns: a class for each kind of result, and how a notebook draws it."""

"""One module for each trick in the catalog."""

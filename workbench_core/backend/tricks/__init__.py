"""One module for each trick in the catalog, and a few that tricks share. Start with `base`."""

"""Everything that imports torch. The window reaches it only through other processes."""

"""Sweeps as saved studies: planning their jobs, explaining them, and confirming the winner."""

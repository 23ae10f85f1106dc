"""Starts workers, asks the service and lists runs, all without importing torch."""

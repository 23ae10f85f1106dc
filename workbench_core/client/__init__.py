"""Starts workers, asks the service, lists runs and checks the installation, without torch."""

"""Live views of a run. They draw a past run in just the same way."""

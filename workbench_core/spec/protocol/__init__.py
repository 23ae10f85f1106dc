"""The typed requests, replies and results that pass between processes."""

"""The run file, and the folder beside it that makes a live run safe to kill."""

"""The panels for verdicts, ablations and the tuner, and for the queue."""

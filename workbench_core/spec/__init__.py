"""What can be asked for and what comes back, as plain typed values. Nothing here needs torch."""

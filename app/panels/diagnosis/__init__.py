"""The panel that says what is wrong with the run on show."""

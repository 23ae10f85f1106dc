"""The service process, and the questions that it answers for the window."""

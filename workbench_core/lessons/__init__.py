"""Lessons: their files, the races between their two arms, and the results. None needs torch."""

"""Lessons: their files, their races, and what the races show. No torch."""

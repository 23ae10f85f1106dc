"""Plots, forms, tables and the theme. Nothing here knows the state of the application."""

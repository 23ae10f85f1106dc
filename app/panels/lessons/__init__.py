"""The lesson player, and making lessons."""

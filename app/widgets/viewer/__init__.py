"""The large image viewer, which every grid of pictures opens."""

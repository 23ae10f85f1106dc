"""The loss, metrics and previews of each kind of problem."""

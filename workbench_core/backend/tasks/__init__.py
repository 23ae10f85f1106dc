"""The tasks. Each supplies the loss, the metrics and the previews for one kind of problem."""

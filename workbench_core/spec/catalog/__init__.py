"""What each trick, layer, task and data source is. Implementations are named, not imported."""

"""What a model's layers make of its samples: a map of that, and the labels that it contradicts."""

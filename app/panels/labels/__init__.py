"""The panels that look into the samples: wrong labels, duplicates and the map of embeddings."""

"""Takes a run away: as a script, as weights, as a graph, or as predictions."""

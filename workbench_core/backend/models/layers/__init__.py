"""For each catalog layer, a function from its arguments and its site to a constructor call."""

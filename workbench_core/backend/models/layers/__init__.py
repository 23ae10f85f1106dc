"""One function for each layer of `spec.catalog.layers.LAYERS`, named after it.

A function takes the layer's options and its `LayerContext`, and returns the `Call` that makes the
module. It raises `Mismatch`, with a fix where it can, if the layer cannot take its inputs.
"""

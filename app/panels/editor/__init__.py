"""The model editor: the graph, the list of layers, the selected node, and the script."""

"""The words and the colours of heat maps and of feature importance, wherever they are shown."""

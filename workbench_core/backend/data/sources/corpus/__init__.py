"""Reads a corpus for a language model: its files, its tokens, and the windows cut from them."""

"""The Trickbench window. Qt only: it never imports torch, so it opens at once."""

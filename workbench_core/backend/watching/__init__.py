"""Records a run from the user's own training loop. Start with `watcher.py`.

This code runs inside the user's process. It must not draw random numbers, leave anything on the
model, talk to other ranks or raise into the loop.
"""

#!/bin/sh
# An upgrade starts by taking the old version's files away, so that none of them lingers.
set -eu
if [ -x "$PREFIX/bin/python" ] && [ -f "$PREFIX/share/trickbench/maintain.py" ]; then
    "$PREFIX/bin/python" -I -B "$PREFIX/share/trickbench/maintain.py" make-way
fi

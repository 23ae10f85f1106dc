#!/bin/sh
set -eu
"$PREFIX/bin/python" -I -B "$PREFIX/share/trickbench/maintain.py" register

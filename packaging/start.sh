#!/usr/bin/env bash
# Installs Trickbench and opens its window. With no display, it trains the starter in the terminal.
#   packaging/start.sh [--yes]      With --yes, it uses sudo without asking.
set -euo pipefail
cd "$(dirname "$0")/.."
source packaging/set_up.sh

need_python
# This comes before the long download, so that nobody waits for it only to be asked a question.
missing=$(missing_for_qt)
# shellcheck disable=SC2086 # Each word is one package.
if ! install_system_packages $missing; then
    if [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ]; then
        echo "The window needs them. Run this again once they are installed." >&2
        exit 1
    fi
    echo "Only the window needs them, so the set-up goes on."
fi
install_trickbench .

has_display='from workbench_core.client import display; exit(not display.has_display())'
if .venv/bin/python -c "$has_display"; then
    echo "Opening the window. Next time, start it with .venv/bin/trickbench"
    exec .venv/bin/trickbench
fi
echo "There is no display to open a window on, so the starter trains in this terminal instead."
.venv/bin/trickbench run
echo "On a desktop, .venv/bin/trickbench opens the window. Add --help for the commands."

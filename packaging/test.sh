#!/usr/bin/env bash
# Installs Trickbench with all that its tests need, and runs the quick tests.
#   packaging/test.sh [--yes] [PYTEST ARGUMENTS]      With --yes, it uses sudo without asking.
set -euo pipefail
cd "$(dirname "$0")/.."
source packaging/set_up.sh

# Prints what else the tests lack: torch.compile needs a compiler and Python's headers.
missing_for_tests() {
    local headers
    headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [ -f "$headers/Python.h" ] || python_package dev
    command -v g++ >/dev/null || echo g++
    command -v h5dump >/dev/null || echo hdf5-tools
}

need_python
missing="$(missing_for_qt) $(missing_for_tests)"
# shellcheck disable=SC2086 # Each word is one package.
if ! install_system_packages $missing; then
    echo "The tests need them. Run this again once they are installed." >&2
    exit 1
fi
install_trickbench ".[dev]"
exec .venv/bin/pytest "$@"

#!/usr/bin/env bash
# Builds an offline installer into dist/: packaging/build.sh cpu|cuda [--pin]
# Needs micromamba, mamba or conda. TRICKBENCH_BUILD moves the work folder, which grows to 20 GB.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=${TRICKBENCH_BUILD:-$here/../build}
conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Building needs micromamba, mamba or conda. Install one of them." >&2
    exit 2
}
if [ ! -d "$work/tools/conda-meta" ]; then
    "$conda" create --quiet --yes --prefix "$work/tools" --override-channels --channel conda-forge \
        constructor=3.14.0 conda-standalone
fi
python=$work/tools/bin/python
[ -x "$python" ] || python=$work/tools/python.exe
exec "$python" "$here/build.py" "$work" "$@"

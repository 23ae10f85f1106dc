#!/usr/bin/env bash
# Installs the wheel, then the checked-out commit by its git URL, into a fresh environment.
# Each must train and export the starter from a folder that holds a user's own app.py and resources/.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TRICKBENCH_HOME=$scratch/home

python3 -m venv "$scratch/env"
pip=$scratch/env/bin/pip
"$pip" wheel --quiet --no-deps --wheel-dir "$scratch" "$checkout"
mkdir -p "$scratch/project/resources"
cd "$scratch/project"
echo 'raise SystemExit("the wrong app.py was imported")' > app.py

for source in "$scratch"/trickbench-*.whl "git+file://$checkout"; do
    "$pip" install --quiet "$source"
    if compgen -G "$scratch/env/lib/python*/site-packages/resources"; then
        echo "It installed a top-level folder, resources." >&2
        exit 1
    fi
    "$scratch/env/bin/trickbench" doctor
    "$scratch/env/bin/python" -P -c \
        'from app.panels.help.manual import Manual; assert len(Manual(str).contents()) > 30'
    "$scratch/env/bin/trickbench" run --out starter.h5
    "$scratch/env/bin/python" -c \
        'import workbench_core as tb; assert tb.open_run("starter.h5").metrics["val/accuracy"] >= 0.87'
    "$scratch/env/bin/trickbench" export starter.h5 --to script --out train.py
    "$scratch/env/bin/python" -m py_compile train.py
    rm starter.h5 train.py train-data.npz
    "$pip" uninstall --quiet --yes trickbench
    echo "Passed: $source"
done

# The set-up that start.sh and test.sh share. They read this file with `source`.
# PYTHON chooses the interpreter, by default python3.

python=${PYTHON:-python3}
ask_first=true
if [ "${1:-}" = --yes ]; then
    ask_first=false
    shift
fi

# Installs Debian packages, asking before it uses sudo. Fails if they were not installed.
install_system_packages() {
    local as_root=() answer=y
    if [ $# = 0 ]; then
        return 0
    fi
    echo "These system packages are missing: $*"
    if ! command -v apt-get >/dev/null; then
        echo "Those are Debian's names. Install their equivalents with your package manager."
        return 1
    fi
    if [ "$(id -u)" != 0 ]; then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            answer=n
        elif $ask_first; then
            printf 'Install them with sudo apt-get? [y/N] '
            read -r answer || echo
        fi
    fi
    if [[ $answer != [yY]* ]]; then
        echo "They were not installed. An administrator can run: apt-get install $*"
        return 1
    fi
    # An unrelated package source that is out of order must not stop the installation.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes -qq --no-install-recommends "$@" >/dev/null
}

# Makes sure of a Python that is new enough, and of its venv module, which Debian packs apart.
need_python() {
    if ! command -v "$python" >/dev/null && [ "$python" = python3 ]; then
        install_system_packages python3 python3-venv || exit 1
    fi
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "Trickbench needs Python 3.11 or later. Name one, as in: PYTHON=python3.12 $0" >&2
        exit 1
    fi
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        install_system_packages "$(python_package venv)" || exit 1
    fi
}

# Prints the name of a Debian package for this version of Python, such as python3.11-venv.
python_package() {
    "$python" -c "import sys; print('python3.%d-$1' % sys.version_info.minor)"
}

# Prints the packages that Qt lacks here. The list is the doctor's, and needs nothing installed.
missing_for_qt() {
    "$python" -c 'from workbench_core.client import display; print(*display.missing_libraries())'
    if [ "$(uname)" = Linux ] && [ -z "$(ls /usr/share/fonts 2>/dev/null)" ]; then
        echo fonts-dejavu-core
    fi
}

# Installs this clone into .venv. The argument is what pip is given, such as ".[dev]".
install_trickbench() {
    if [ ! -x .venv/bin/pip ]; then
        echo "Installing Trickbench into .venv. With PyTorch it takes about 6 GB, and some minutes."
        "$python" -m venv .venv
    fi
    .venv/bin/pip install --quiet --disable-pip-version-check --editable "$1"
}

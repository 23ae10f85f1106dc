# Runs the quick tests on Windows and macOS. It has not yet been run, so expect failures at first.
# Until it has passed once, it starts only by hand. Then add `push` and `pull_request` below.
name: Quick tests on Windows and macOS (not yet run)
on:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    # These systems have no fork server, so every process that a test starts imports torch afresh.
    timeout-minutes: 90
    env:
      PYTHONUTF8: "1" # The tests write their own files in the default encoding.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install -e ".[dev]"
      - run: python -m pytest -ra

# Builds the installers for a version tag.
name: Installers
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        flavour: [cpu, cuda]
        exclude:
          - { os: macos-latest, flavour: cuda }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: packaging/build.sh ${{ matrix.flavour }}
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb xdotool shared-mime-info
          cp dist/*.sh dist/*.sha256 /tmp
          sudo packaging/try_installer.sh /tmp/trickbench-*.sh
      # As artifacts, since a release takes no file over 2 GiB, which the CUDA flavour is.
      - uses: actions/upload-artifact@v4
        with:
          name: trickbench-${{ matrix.flavour }}-${{ runner.os }}
          compression-level: 0
          path: |
            dist/
            packaging/pins/

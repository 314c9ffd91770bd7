# Checked with actionlint, but it has not run yet.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 40
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: .ci/run

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Put Mesa beside Python, since the runner's own OpenGL is 1.1
        if: runner.os == 'Windows'
        run: |
          /c/msys64/usr/bin/pacman -Sy --noconfirm mingw-w64-ucrt-x86_64-mesa
          cp -n /c/msys64/ucrt64/bin/*.dll "$(dirname "$(command -v python)")"
          echo GALLIUM_DRIVER=llvmpipe >> "$GITHUB_ENV"
      - run: python -m pip install --editable '.[test]'
      - run: python -m pixelops doctor
      - name: The tests that need no X server, EGL or Unix signals
        run: python -m pytest -n 2 tests/ops tests/gpu tests/filters tests/cli -k "not under_the_lowest_limits"

name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run installs Debian's packages. Ubuntu's Chromium is a snap, which the tests cannot use.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size=1g
    env:
      # PyPI's torch for Linux brings several GB of CUDA libraries.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      # A clone has no real photos, so the tests that read them must be free to skip.
      NIMARK_NO_SKIPS: ""
    steps:
      - uses: actions/checkout@v5
      - name: Let pip install from this checkout, which another user owns
        run: git config --global --add safe.directory '*'
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: .ci/constraints.txt
      - run: python -m pip install --constraint .ci/constraints.txt --editable ".[dev]"
      - run: python -m pip install --constraint .ci/constraints.txt --no-deps invisible-watermark
      - run: python -m pytest --numprocesses 2 --dist loadfile

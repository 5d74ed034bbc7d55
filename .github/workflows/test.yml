name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
        shell: bash -el {0}

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The first is the ordinary build. The second runs converted models on Core ML itself.
        include:
          - {engine: pippin, coreml: "OFF"}
          - {engine: coreml, coreml: "ON"}
    env:
      PIPPIN_ENGINE: ${{ matrix.engine }}
      PYTEST_ADDOPTS: -ra # Names each test that is skipped, with the reason.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: tools/setup.sh
      - run: cmake --preset release -DPIPPIN_COREML=${{ matrix.coreml }}
      - run: make test
      - run: make test-swift
        if: ${{ !cancelled() && matrix.engine == 'pippin' }}
      - run: make test-device
        if: ${{ !cancelled() && matrix.engine == 'pippin' }}

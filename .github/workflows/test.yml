name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: The newest Python, for the run without constraints
        if: runner.os == 'Linux' && matrix.python == '3.11'
        uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Software OpenGL for Windows
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - if: runner.os == 'Linux' && matrix.python == '3.11'
        run: bash .ci/run
      - if: runner.os != 'Linux' || matrix.python != '3.11'
        run: python scripts/test.py

# The kernels, the library and the command on each system. The whole suite is in .ci/run, which is for Debian.
name: systems
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", extras: "serve" }
          - { os: ubuntu-24.04-arm, python: "3.13", extras: "serve" }
          - { os: macos-latest, python: "3.13", extras: "serve" } # Apple's clang, which has no OpenMP
          - { os: macos-latest, python: "3.13", extras: "serve,compiler", only-zig: true }
          - { os: windows-latest, python: "3.13", extras: "serve,compiler" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[${{ matrix.extras }}]" hypothesis matplotlib pandas pytest pytest-xdist soundfile
      - if: matrix.only-zig
        run: python -c "import pathlib, ziglang; print('CC=' + str(pathlib.Path(ziglang.__file__).with_name('zig')), 'cc')" >> "$GITHUB_ENV"
      - run: gmmspec info
      - name: The example has three speakers
        run: |
          diarize examples/conversation.opus --backend openmp -o found.rttm -o report.html
          test "$(cut -d ' ' -f 8 found.rttm | sort -u | wc -l)" -eq 3
      - run: >-
          python -m pytest -n 2 -m "not slow" -k "not cuda"
          tests/test_gmmspec/test_catalogue.py
          tests/test_gmmspec/mixture/kernels/test_agreement.py
          tests/test_diarizer/arrays/test_kernels.py

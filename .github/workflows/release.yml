name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    container:
      image: debian:12 # The ARM check takes its Python from Debian's packages.
      options: --security-opt seccomp=unconfined # The sanitizers turn address randomisation off.
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2 # For Valkey, which Debian 12 lacks.
        with:
          init-shell: none
          generate-run-shell: false
      - run: make release-check

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist/*.tar.gz

  wheels:
    needs: source
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: source
      # The source package carries llama.cpp, and the configuration in its pyproject.toml.
      - run: |
          python -m pip install "cibuildwheel>=4,<5"
          python -m cibuildwheel --output-dir dist reame-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl

  publish:
    if: github.ref_type == 'tag'
    needs: [check, wheels]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

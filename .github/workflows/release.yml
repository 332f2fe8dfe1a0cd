# Builds the archive and the wheel for each system, and keeps them with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dist:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu on offer, since a binary needs at least the glibc that it was built with.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      # Windows then needs no assembler for the TLS library.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install
      - run: cargo xtask dist
      - name: Install the wheel, and run it
        run: |
          pipx install target/dist/*.whl
          claw init --yes
          claw check
      - uses: actions/upload-artifact@v4
        with:
          name: claw-${{ matrix.os }}
          path: target/dist/
          if-no-files-found: error

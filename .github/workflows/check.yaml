# Builds the tarball once. Then runs the Rust tests and checks that tarball on each system.
name: Check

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
  tarball:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      GITHUB_PAT: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v5
      - uses: r-lib/actions/setup-pandoc@v2
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::jsonlite
      - run: sh tools/tarball.sh
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: proflik_*.tar.gz

  check:
    needs: tarball
    name: ${{ matrix.os }}, Rust ${{ matrix.rust }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, rust: "1.90", target: x86_64-unknown-linux-gnu }
          - { os: macos-latest, rust: stable, target: aarch64-apple-darwin }
          - { os: windows-latest, rust: stable, target: x86_64-pc-windows-gnu }
    defaults:
      run:
        shell: bash
    env:
      GITHUB_PAT: ${{ secrets.GITHUB_TOKEN }}
      RUSTUP_TOOLCHAIN: ${{ matrix.rust }}
      TESTTHAT_PARALLEL: "true"
    steps:
      - uses: actions/checkout@v5

      - name: Install Rust
        env:
          TARGET: ${{ matrix.target }}
        run: >
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          --target "$TARGET"

      # These need no R. On Windows they use Microsoft's linker, and the package uses Rtools'.
      - name: Run the Rust tests
        run: >
          cargo test --locked --manifest-path src/rust/Cargo.toml --workspace --exclude proflik
          --profile quick --no-fail-fast --target-dir "$RUNNER_TEMP/target"

      - uses: r-lib/actions/setup-pandoc@v2

      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true

      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: any::rcmdcheck

      - uses: actions/download-artifact@v5
        with:
          name: tarball

      - name: Check the tarball
        shell: Rscript {0}
        env:
          _R_CHECK_CRAN_INCOMING_: "false"
        run: |
          rcmdcheck::rcmdcheck(
            Sys.glob("proflik_*.tar.gz"),
            args = c("--as-cran", "--no-manual"), error_on = "warning"
          )

#!/bin/sh
# Sourced with $folder set. Puts there, and on the PATH, the oldest supported Rust with its standard
# libraries for other systems, and actionlint.

rust=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' src/rust/Cargo.toml)
toolchain=${folder:?}/toolchain
sh tools/conda-environment.sh "$toolchain" actionlint "rust=$rust" "rust-src=$rust" \
  "rust-std-aarch64-apple-darwin=$rust" "rust-std-x86_64-apple-darwin=$rust" \
  "rust-std-aarch64-unknown-linux-gnu=$rust"
export PATH="$toolchain/bin:$PATH" CARGO_TARGET_DIR="$folder/target"

#!/bin/sh
# Usage: tools/test-arm.sh FOLDER [ARGUMENT OF CARGO TEST...]
# Runs the Rust tests on emulated Arm Linux, whose matrix kernels and maths library round otherwise.
set -eu

folder=$1
shift
. tools/cross-rust.sh

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
# The default processor has pointer authentication, which is slow to emulate.
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu neoverse-n1"
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
# The bridge to R has no Rust tests.
cargo test --locked --manifest-path src/rust/Cargo.toml --workspace --exclude proflik --tests \
  --target aarch64-unknown-linux-gnu --profile quick --no-fail-fast "$@"

#!/bin/sh
# The package's sparse Cholesky factorisation against faer's, in seconds.
cargo run --release --locked --manifest-path src/rust/Cargo.toml --package proflik-mixed \
  --example cholesky

#!/bin/sh
# Usage: bench/heuristics.sh [NAME,NAME,...]
# What each heuristic of the profiler buys: the generated problems again, without each in turn.
if [ -n "$1" ]; then export PROFLIK_HEURISTICS="$1"; fi
cargo test --profile quick --locked --manifest-path src/rust/Cargo.toml --package proflik-core \
  --test generated without_each_heuristic -- --ignored --nocapture

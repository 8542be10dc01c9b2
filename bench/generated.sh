#!/bin/sh
# Usage: bench/generated.sh [FIRST_SEED]
# The profiler on 2,000 disguised problems and 600 growth forecasts, all with known answers.
run() {
  PROFLIK_SEEDS="$first:$2" cargo test --profile quick --locked --manifest-path src/rust/Cargo.toml \
    --package proflik-core --test generated "$1" -- --nocapture
}

first=${1:-1000000}
run disguised 2000
run growth 600

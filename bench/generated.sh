#!/bin/sh
# Usage: bench/generated.sh [FIRST_SEED]
# The profiler on 2,000 disguised problems and 600 growth forecasts, all with known answers. The
# forecasts are made from a plain log-likelihood, and again from a model of observations. Then on
# 2,000 statistical models, which are judged by invariance and by a plain search.
run() {
  PROFLIK_SEEDS="$first:$2" cargo test --profile quick --locked --manifest-path src/rust/Cargo.toml \
    --package proflik-core --test generated "$1" -- --nocapture --test-threads 1
}

first=${1:-1000000}
run disguised 2000 || status=1
run forecasts 600 || status=1
run statistical 2000 || status=1
exit "${status:-0}"

#!/bin/sh
# Usage: tools/check-conda.sh TARBALL FOLDER ENVIRONMENT
# Checks the tarball on conda-forge's R 4.5, ggplot2 4 and rustc 1.90, the oldest Rust supported.
set -eu

# conda-forge has no RLRsim for R 4.5, so the tests that compare with it are skipped.
packages=$(sh tools/needs.sh Imports Suggests Config/Needs/conda | grep -vx RLRsim |
  tr '[:upper:]' '[:lower:]')
# glmmTMB warns beside any TMB but the one that it was built with.
# shellcheck disable=SC2046
sh tools/conda-environment.sh "$3" \
  r-base=4.5 'r-ggplot2>=4' rust=1.90 r-glmmtmb=1.1.14 r-tmb=1.9.19 r-rcppeigen pandoc qpdf \
  $(echo "$packages" | sed 's/^/r-/')

unset R_LIBS
micromamba run --prefix "$3" sh tools/check.sh "$1" "$2"

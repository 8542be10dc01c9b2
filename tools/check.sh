#!/bin/sh
# Usage: tools/check.sh TARBALL FOLDER
# Runs R CMD check --as-cran without the network, and fails on any finding that could be avoided.
set -eu

tarball=$1
folder=$2
mkdir -p "$folder/repository/src/contrib"
: > "$folder/repository/src/contrib/PACKAGES"
# R looks there for the maintainer of a suggested package that is not installed.
mkdir -p "$folder/repository/web/packages"
Rscript -e 'saveRDS(data.frame(Package = "", Maintainer = "")[0, ], commandArgs(TRUE))' \
  "$folder/repository/web/packages/packages.rds"
echo "options(repos = c(CRAN = 'file://$folder/repository'))" > "$folder/Rprofile"

# The check builds as a user does, from the vendored crates.
unset PROFLIK_CACHE NOT_CRAN
export R_PROFILE_USER="$folder/Rprofile"
export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false
# CRAN's limit is 10 MB, and R 4.2 still has the former one.
export _R_CHECK_CRAN_INCOMING_TARBALL_THRESHOLD_=10000000
# Debian lacks one suggested package, and conda-forge another.
export _R_CHECK_FORCE_SUGGESTS_=false
# The manual's default typewriter font would need another gigabyte of LaTeX.
export R_RD4PDF=times,hyper
# The test files run in two processes, which leave no core for the threads of a BLAS.
export TESTTHAT_PARALLEL=true OPENBLAS_NUM_THREADS=1
R CMD check --as-cran --output="$folder" "$tarball"

Rscript tools/findings.R "$folder/proflik.Rcheck/00check.log"
Rscript tools/run-readme.R README.md "$folder/proflik.Rcheck" > "$folder/readme.log"

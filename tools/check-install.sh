#!/bin/sh
# Usage: tools/check-install.sh TARBALL
# Installs the package outside the checkout, from the tarball and from the git URL of the last
# commit, and runs the README's examples on each installation.
set -eu

checkout=$PWD
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cp "$1" "$outside/proflik.tar.gz"
cd "$outside"
mkdir from-tarball from-git

# This is a user's build in every respect. It has no crates but those in the tarball.
env -u PROFLIK_CACHE -u CARGO_TARGET_DIR \
  Rscript -e 'install.packages("proflik.tar.gz", lib = "from-tarball", repos = NULL)'
Rscript "$checkout/tools/run-readme.R" "$checkout/README.md" from-tarball

# What differs here is the files that git holds, and that cargo fetches the crates. So this build may
# reuse the compiled crates in PROFLIK_CACHE.
git clone --quiet --bare "$checkout" proflik.git
Rscript -e 'remotes::install_git(commandArgs(TRUE), lib = "from-git", git = "external",
  dependencies = FALSE, repos = character(), force = TRUE)' "file://$outside/proflik.git"
Rscript "$checkout/tools/run-readme.R" "$checkout/README.md" from-git

echo "Both installations run the README's examples."

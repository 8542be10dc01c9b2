#!/bin/sh
# Sourced at the top of the package. Prints the Rust versions, or explains what is wrong and exits.

# R started from a desktop often lacks rustup's folder on its PATH.
PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
oldest=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' src/rust/Cargo.toml)

refuse() {
  cat >&2 <<MESSAGE

proflik is partly written in Rust, and needs cargo and rustc $oldest or newer to build.
$1

To install Rust, follow <https://www.rust-lang.org/tools/install>, or use your system's package
manager if its version is new enough. If you have rustup, run: rustup update stable
Then start a new shell or R session and install proflik again.

MESSAGE
  exit 1
}

for program in cargo rustc; do
  command -v $program > /dev/null || refuse "There is no $program on the PATH."
  found=$($program --version) || refuse "$(command -v $program) does not run."
  echo "$found $oldest" | awk '{
    split($2, have, "."); split($NF, need, ".")
    exit !(have[1] * 1000 + have[2] >= need[1] * 1000 + need[2])
  }' || refuse "$(command -v $program) is too old: $found."
  echo "Using $found"
done

#!/bin/sh
# Sourced at the top of the package. Prints the Rust versions, or explains what is wrong and exits.

# R started from a desktop often lacks rustup's folder on its PATH.
rustup_bin="${CARGO_HOME:-$HOME/.cargo}/bin"
if [ "${OS:-}" = Windows_NT ]; then
  # There R's HOME is the Documents folder, and the colon of a drive would split the PATH.
  rustup_bin=$(cygpath -u "${CARGO_HOME:-$USERPROFILE/.cargo}/bin")
fi
PATH="$PATH:$rustup_bin"
oldest=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' src/rust/Cargo.toml)

is_new_enough() {
  echo "$("$1" --version 2> /dev/null) $oldest" | awk '{
    split($2, have, "."); split($NF, need, ".")
    exit !(NF > 2 && have[1] * 1000 + have[2] >= need[1] * 1000 + need[2])
  }'
}

# A distribution's old Rust must not hide the one that the advice below installs.
if ! is_new_enough rustc && is_new_enough "$rustup_bin/rustc"; then PATH="$rustup_bin:$PATH"; fi

refuse() {
  cat >&2 <<MESSAGE

proflik is partly written in Rust, and needs cargo and rustc $oldest or newer to build.
$1

If you have rustup, run:
  rustup update stable && rustup default stable
Otherwise install rustup from <https://www.rust-lang.org/tools/install>, which needs no
administrator, or run this in a conda environment:
  conda install --channel conda-forge 'rust>=$oldest'
The rustc packages of many Linux distributions are too old.
Then start a new shell or R session and install proflik again.

MESSAGE
  exit 1
}

for program in cargo rustc; do
  command -v $program > /dev/null || refuse "There is no $program on the PATH."
  found=$($program --version) || refuse "$(command -v $program) does not run."
  is_new_enough $program || refuse "$(command -v $program) is too old: $found."
  echo "Using $found"
done

# Refuses a Rust without the standard library for the target $1.
require_target() {
  if [ -d "$(rustc --print target-libdir --target "$1")" ]; then return; fi
  cat >&2 <<MESSAGE

This R needs code for $1, and $(command -v rustc) lacks that target. Run:
  rustup target add $1
Then install proflik again.

MESSAGE
  exit 1
}

# The expression has no double quotes, which a Windows command line can lose.
r_processor() {
  # shellcheck disable=SC2016
  "${R_HOME:-$(R RHOME)}/bin/Rscript" --vanilla -e 'cat(R.version$arch)'
}

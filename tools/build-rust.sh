#!/bin/sh
# Builds src/libproflik.a, from the top of the package. The argument, if any, is Rust's target.
# If PROFLIK_CACHE names a folder, this is a quick build for development, which is kept there.
set -e
. tools/check-rust.sh

target=$1
scratch=src/rust-build
trap 'rm -rf "$scratch"' EXIT
set -- --locked --manifest-path src/rust/Cargo.toml -j "${CARGO_BUILD_JOBS:-2}"
if [ -n "$target" ]; then set -- "$@" --target "$target"; fi

if [ -n "$PROFLIK_CACHE" ]; then
  profile=quick
  output=$PROFLIK_CACHE
else
  profile=release
  output=$scratch/target
  if [ -f src/rust/vendor.tar.xz ]; then
    # The released package brings its crates, and leaves the user's own cargo folder alone.
    mkdir -p $scratch/home
    # R unpacks them itself, since macOS has no xz.
    "${R_HOME}/bin/Rscript" --vanilla \
      -e "untar('src/rust/vendor.tar.xz', exdir = '$scratch', tar = 'internal')"
    cp tools/vendor-config.toml $scratch/home/config.toml
    export CARGO_HOME="$PWD/$scratch/home"
    set -- "$@" --offline
  fi
fi

cargo build --profile $profile --target-dir "$output" "$@"
cp "$output/$target/$profile/libproflik.a" src/libproflik.a

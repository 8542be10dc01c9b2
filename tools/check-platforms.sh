#!/bin/sh
# Usage: tools/check-platforms.sh FOLDER
# Does what Linux can for the other systems: lints the GitHub workflow, and runs `cargo check` for
# macOS and Windows. It uses the pruned crates that the tarball carries.
set -eu

folder=$1
windows=x86_64-pc-windows-gnu
. tools/cross-rust.sh

# conda-forge has the standard library only for Microsoft's toolchain, which R does not use.
add_windows_target() {
  library=$toolchain/lib/rustlib/$windows/lib
  if [ -d "$library" ]; then return; fi
  cargo init --quiet --lib --vcs none --name empty "$work/std"
  RUSTC_BOOTSTRAP=1 cargo build -Zbuild-std=std,test --target $windows \
    --manifest-path "$work/std/Cargo.toml" --target-dir "$work/std/target"
  mkdir -p "$library"
  cp "$work/std/target/$windows/debug/deps/"*.rlib "$library"
}

actionlint .github/workflows/*.yaml

work=$folder/work
rm -rf "$work"
mkdir -p "$work/home"
export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
add_windows_target
Rscript tools/vendor.R "$work/vendor.tar.xz"
tar -xf "$work/vendor.tar.xz" -C "$work"
cp tools/vendor-config.toml "$work/home/config.toml"

CARGO_HOME="$work/home" cargo check --offline --locked --manifest-path src/rust/Cargo.toml \
  --workspace --all-targets --target aarch64-apple-darwin --target x86_64-apple-darwin \
  --target $windows

#!/bin/sh
# Writes the source package, with its vignettes and vendored crates, at the top of the checkout.
set -eu

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/proflik"
Rscript tools/vendor.R "$stage/vendor.tar.xz"

# R CMD build would copy the build caches before it ignored them.
tar -cf - --exclude=.git --exclude=.cache --exclude=target . | tar -xf - -C "$stage/proflik"
mv "$stage/vendor.tar.xz" "$stage/proflik/src/rust/"
(cd "$stage" && R CMD build proflik)

size=$(cat "$stage"/proflik_*.tar.gz | wc -c)
if [ "$size" -gt 10000000 ]; then
  echo "The tarball has $size bytes; CRAN's limit is 10 MB." >&2
  exit 1
fi
mv "$stage"/proflik_*.tar.gz .
echo "The tarball has $size bytes."

#!/bin/sh
# Usage: tools/setup.sh run|test|lint|site|check|install|platforms|arm
# Installs the Debian packages that this job lacks, or says exactly what to install.
set -e
. tools/check-rust.sh > /dev/null

# Programs are given as PROGRAM:DEBIAN_PACKAGE.
programs="R:r-base-core gcc:gcc"
case $1 in
  run) fields="Imports" ;;
  test)
    fields="Imports Suggests"
    programs="$programs g++:g++ plink1.9:plink1.9 plink2:plink2 gemma:gemma"
    ;;
  lint)
    fields="Imports Suggests Config/Needs/development"
    programs="$programs shellcheck:shellcheck"
    for component in fmt clippy; do
      cargo $component --version > /dev/null 2>&1 || rustup component add rustfmt clippy
    done
    ;;
  site)
    fields="Imports Suggests Config/Needs/website"
    programs="$programs pandoc:pandoc"
    ;;
  check)
    fields="Imports Suggests Config/Needs/development"
    programs="$programs g++:g++ xz:xz-utils pandoc:pandoc qpdf:qpdf tidy:tidy"
    programs="$programs checkbashisms:devscripts pdflatex:texlive-latex-recommended"
    programs="$programs texi2dvi:texinfo"
    ;;
  install)
    fields="Imports Config/Needs/development"
    programs="$programs git:git"
    ;;
  platforms)
    fields="Config/Needs/development"
    programs="$programs xz:xz-utils shellcheck:shellcheck"
    programs="$programs x86_64-w64-mingw32-dlltool:binutils-mingw-w64-x86-64"
    ;;
  arm)
    fields=""
    programs="$programs qemu-aarch64:qemu-user aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu"
    ;;
esac

not_in_debian=$(sh tools/needs.sh Config/Needs/conda | grep .)

find_missing() {
  debian=""
  for pair in $programs; do
    command -v "${pair%:*}" > /dev/null || debian="$debian ${pair#*:}"
  done
  case $debian in *r-base-core*) debian="$debian r-base-dev" ;; esac
  if [ "$1" = check ] && ! kpsewhich ptmr8t.tfm > /dev/null 2>&1; then
    debian="$debian texlive-fonts-recommended"
  fi
  if [ "$1" = arm ] && [ ! -f /usr/aarch64-linux-gnu/lib/crt1.o ]; then
    debian="$debian libc6-dev-arm64-cross"
  fi
  # shellcheck disable=SC2086
  packages=$(sh tools/needs.sh $fields | grep -vxF "$not_in_debian" || true)
  if command -v Rscript > /dev/null; then
    packages=$(echo "$packages" |
      Rscript -e 'writeLines(setdiff(readLines("stdin"), .packages(all.available = TRUE)))')
  fi
  for package in $packages; do
    debian="$debian r-cran-$(echo "$package" | tr '[:upper:]' '[:lower:]')"
  done
}

find_missing "$1"
[ -n "$debian" ] || exit 0

if command -v apt-get > /dev/null; then
  echo "Installing:$debian"
  as_root="env DEBIAN_FRONTEND=noninteractive"
  if [ "$(id -u)" != 0 ]; then as_root="sudo $as_root"; fi
  # One unreachable source fails the update, though the others may hold all that is needed.
  $as_root apt-get update -qq || true
  # shellcheck disable=SC2086
  $as_root apt-get install -qq -y --no-install-recommends $debian || true
  find_missing "$1"
  [ -n "$debian" ] || exit 0
fi

{
  echo "Some of what proflik needs could not be installed. On Debian or Ubuntu, run as root:"
  echo "  apt-get update && apt-get install --no-install-recommends$debian"
  if [ -n "$packages" ]; then
    echo "Elsewhere, install the same programs, and run in R:"
    echo "  install.packages(c($(echo "$packages" | sed 's/.*/"&"/' | paste -s -d , -)))"
  fi
} >&2
exit 1

#!/bin/sh
# Usage: tools/conda-environment.sh FOLDER PACKAGE...
# Creates or completes an environment of conda-forge's packages.
set -eu

if ! command -v micromamba > /dev/null; then
  echo "This needs micromamba: see <https://mamba.readthedocs.io>." >&2
  exit 1
fi
folder=$1
shift
action=create
if [ -d "$folder/conda-meta" ]; then action=install; fi
micromamba $action --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"

#!/bin/sh
# Usage: tools/needs.sh FIELD...
# Lists the packages in these fields of DESCRIPTION, except R's own. It works before R is installed.

for field in "$@"; do
  awk -v field="$field:" '/^[^ ]/ { inside = $1 == field; $1 = "" } inside' DESCRIPTION
done | sed 's/([^)]*)//g' | tr -s ', ' '\n' |
  grep -vxE '|graphics|grDevices|grid|methods|parallel|splines|stats|stats4|tools|utils'

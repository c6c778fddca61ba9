# shellcheck shell=bash disable=SC2034
# Sourced by the scripts beside it. Each runs in an empty folder outside the source tree.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$here/../.." && pwd)
: "${CXX:=c++}" "${CMAKE:=cmake}" "${CPACK:=cpack}"
warnings=(-Wall -Wextra -Wconversion -Wshadow -Werror)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip_without() {
  command -v "$1" >/dev/null && return
  echo "Skipped: $1 is not installed"
  exit 77
}

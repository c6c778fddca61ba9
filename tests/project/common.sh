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

# conda_environment NAME: makes build/NAME from the list NAME.txt, and names it in `prefix`. It is made anew when the
# list changes, or if an installation was cut short. Tests that run together take turns.
conda_environment() {
  prefix=$root/build/$1
  cmp -s "$here/$1.txt" "$prefix/list.txt" && return
  skip_without micromamba
  mkdir -p "$root/build"
  (
    flock 9
    cmp -s "$here/$1.txt" "$prefix/list.txt" && exit
    rm -rf "$prefix"
    micromamba create --yes -p "$prefix" -c conda-forge --file "$here/$1.txt" >log 2>&1 || fail "$(cat log)"
    cp "$here/$1.txt" "$prefix/list.txt"
  ) 9>"$prefix.lock"
}

# Links the system's headers of these names into libraries/. Another toolchain must not see the rest of /usr/include.
borrow_headers() {
  mkdir -p libraries
  for name in "$@"; do
    [[ -e /usr/include/$name ]] || skip_without "/usr/include/$name"
    ln -s "/usr/include/$name" libraries
  done
}

# python_environment NAME REQUIREMENT: makes build/NAME with that package from PyPI, and names it in `prefix`.
python_environment() {
  prefix=$root/build/$1
  [[ $(cat "$prefix/list.txt" 2>/dev/null) != "$2" ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || skip_without python3-venv
  python3 -m venv --clear "$prefix"
  "$prefix/bin/pip" install --quiet --disable-pip-version-check --no-compile "$2"
  echo "$2" >"$prefix/list.txt"
}

#!/usr/bin/env bash
# Usage: check.sh HEADER [SOURCE], with absolute paths. Without a source, writes HEADER, which includes flopwise.hpp, and
# precompiles it. A source must compile as it is. With MISTAKE defined it must not, and the compiler's output must hold
# the text of the file's "// Says:" line.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/../project/common.sh"

header=$1 source=${2:-}
compiler=("$CXX" -std=c++20 "-I$root/include" "${warnings[@]}")
if [[ -z $source ]]; then
  echo '#include <flopwise/flopwise.hpp>' >"$header"
  "${compiler[@]}" -xc++-header "$header" -o "$header.gch"
  exit
fi

compile() { "${compiler[@]}" -include "$header" -fsyntax-only "$@" "$source"; }

expected=$(sed -n 's|^// Says: ||p' "$source")
[[ -n $expected ]] || fail "the file has no '// Says:' line"
compile || fail "the twin without the mistake does not compile"
if compile -DMISTAKE >output 2>&1; then fail "the mistake compiles"; fi
grep -F -- "$expected" output || fail "the compiler does not say '$expected':"$'\n'"$(cat output)"

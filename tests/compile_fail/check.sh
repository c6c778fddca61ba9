#!/usr/bin/env bash
# Usage: check.sh HEADER [SOURCE], with absolute paths. Without a source, writes HEADER, which includes flopwise.hpp, and
# precompiles it. A source must compile as it is. With MISTAKE defined it must not, and the compiler's output must hold
# the text of the file's "// Says:" line. A "// Says first:" line asks for more: the text is in the first error, or that
# of an "// Or first:" line is, and the whole output is short.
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

readonly most_lines=55
expected=$(sed -n 's|^// Says: ||p' "$source")
first=$(sed -En 's#^// (Says|Or) first: ##p' "$source")
[[ -n $expected$first ]] || fail "the file has no '// Says:' line"
compile || fail "the twin without the mistake does not compile"
if compile -DMISTAKE >output 2>&1; then fail "the mistake compiles"; fi
if [[ -n $expected ]]; then
  grep -F -- "$expected" output || fail "the compiler does not say '$expected':"$'\n'"$(cat output)"
fi
if [[ -n $first ]]; then
  grep -m 1 'error: ' output | grep -F -- "$first" || fail "the first error is not '$first':"$'\n'"$(cat output)"
  lines=$(wc -l <output)
  echo "$lines lines"
  ((lines <= most_lines)) || fail "the output has more than $most_lines lines:"$'\n'"$(cat output)"
fi

#!/usr/bin/env bash
# The given file must compile as it is. With MISTAKE defined it must not, and the compiler's output must hold the
# text of the file's "// Says:" line.
source=$(realpath "$1")
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/../project/common.sh"

compile() { "$CXX" -std=c++20 "-I$root/include" "${warnings[@]}" -fsyntax-only "$@" "$source"; }

expected=$(sed -n 's|^// Says: ||p' "$source")
[[ -n $expected ]] || fail "the file has no '// Says:' line"
compile || fail "the twin without the mistake does not compile"
if compile -DMISTAKE >output 2>&1; then fail "the mistake compiles"; fi
grep -F -- "$expected" output || fail "the compiler does not say '$expected':"$'\n'"$(cat output)"

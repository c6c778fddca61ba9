#!/usr/bin/env bash
# Every header compiles alone, and twice over. The argument is Eigen's flags, separated by commas.
# Other people's headers are precompiled, or parsing them again for each of ours would take most of the time.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"
skip_without clang++

IFS=, read -ra flags <<<"${1:-}"
flags+=(-std=c++20 "-I$root/include" "${warnings[@]}")
cd "$root/include"

# check_group NAME PATHS... shares one precompiled header, of what those headers take from outside the project.
check_group() {
  local prefix=$scratch/$1.hpp
  shift
  grep -rhE '^#include <' "$@" flopwise/{core,ops,model} | grep -vE '<(flopwise/|zip|hdf5|H5)' | sort -u >"$prefix"
  clang++ "${flags[@]}" -fpch-instantiate-templates -x c++-header "$prefix" -o "$prefix.pch"
  find "$@" -name '*.hpp' | sort | xargs -P "$(getconf _NPROCESSORS_ONLN)" -I{} \
    clang++ "${flags[@]}" -include-pch "$prefix.pch" -fsyntax-only -include {} -include {} -x c++ /dev/null
}

standard=()
for path in flopwise/*; do
  [[ $path == flopwise/eigen* || $path == flopwise/import* ]] || standard+=("$path")
done
check_group standard "${standard[@]}"
check_group eigen flopwise/eigen*
check_group import flopwise/import*
echo "$(find flopwise -name '*.hpp' | wc -l) headers compile alone"

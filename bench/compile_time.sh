#!/usr/bin/env bash
# Compiling a file that holds ResNet-50 to its MACs by static_assert, against one that only includes <Eigen/Core>.
# The two take turns, and the least CPU time of each counts. Usage: bench/compile_time.sh [COMPILER...]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
read -ra eigen <<<"$(pkg-config --cflags eigen3)"

echo '#include <Eigen/Core>' >"$work/eigen.cpp"
cat >"$work/resnet.cpp" <<'EOF'
#include <flopwise/flopwise.hpp>
#include <flopwise/zoo/resnet.hpp>
using namespace flopwise;
static_assert(cost(zoo::resnet50(), Shape{1, 3, 224, 224}).macs == 4'089'184'256);
EOF

(($# > 0)) || set -- g++ clang++
TIMEFORMAT='%U %S'
for compiler in "$@"; do
  for _ in 1 2 3 4 5; do
    for file in eigen resnet; do
      { time "$compiler" -std=c++20 -I"$root/include" "${eigen[@]}" -c "$work/$file.cpp" -o /dev/null 2>&3; } 3>&2 2>>"$work/$file.times"
    done
  done
  for file in resnet eigen; do
    awk '{print $1 + $2}' "$work/$file.times" | sort -n | sed -n 1p
    rm "$work/$file.times"
  done | xargs | awk -v name="$compiler" '{printf "%s: ResNet-50 %.2f s, <Eigen/Core> %.2f s, ratio %.2f\n", name, $1, $2, $1 / $2}'
done

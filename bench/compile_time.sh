#!/usr/bin/env bash
# Compile times against that of a file which only includes <Eigen/Core>:
#   - a file that holds ResNet-50 to its MACs by static_assert, from the headers alone
#   - compiling and linking a program that imports a file and prints its report, with flopwise::compiled
# They take turns, and the least CPU time of each counts. Usage: bench/compile_time.sh [COMPILER...]
# The library is built first, into build/release, unless FLOPWISE_LIBRARY names one.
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
cat >"$work/import.cpp" <<'EOF'
#include <flopwise/import.hpp>
#include <flopwise/report.hpp>
#include <iostream>
int main(int, char** arguments) { std::cout << flopwise::report(flopwise::import_model(arguments[1])); }
EOF

library=${FLOPWISE_LIBRARY:-$root/build/release/src/libflopwise_compiled.a}
if [[ -z ${FLOPWISE_LIBRARY:-} ]]; then
  cmake -S "$root" --preset release >/dev/null
  cmake --build "$root/build/release" --target flopwise_compiled -j >&2
fi
read -ra readers <<<"$(pkg-config --libs libzip hdf5)"

# timed NAME [ARGUMENTS]
timed() {
  { time "$compiler" -std=c++20 -I"$root/include" "${eigen[@]}" "$work/$1.cpp" "${@:2}" 2>&3; } 3>&2 2>>"$work/$1.times"
}
least() { awk '{print $1 + $2}' "$work/$1.times" | sort -n | sed -n 1p; }

(($# > 0)) || set -- g++ clang++
TIMEFORMAT='%U %S'
for compiler in "$@"; do
  rm -f "$work"/*.times
  for _ in 1 2 3 4 5; do
    timed eigen -c -o /dev/null
    timed resnet -c -o /dev/null
    timed import -DFLOPWISE_COMPILED "$library" "${readers[@]}" -o "$work/import"
  done
  "$work/import" "$root/tests/onnx/data/classifier.onnx" >/dev/null
  awk -v name="$compiler" -v eigen="$(least eigen)" -v resnet="$(least resnet)" -v program="$(least import)" 'BEGIN {
    printf "%s: <Eigen/Core> %.2f s; ResNet-50 %.2f s, ratio %.2f; import and report %.2f s, ratio %.2f\n",
           name, eigen, resnet, resnet / eigen, program, program / eigen }'
done

#!/usr/bin/env bash
# Builds the core in the unfriendly setting that the first argument names. The second is Eigen's flags.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

flags=("-I$root/include" "${warnings[@]}" -Wpedantic)
sources=$here/hostile

# run_with_each_compiler FLAGS AND SOURCES
run_with_each_compiler() {
  skip_without g++
  skip_without clang++
  for compiler in g++ clang++; do
    "$compiler" "${flags[@]}" "$@" -o program
    ./program || fail "built by $compiler, the program exits with $?"
  done
}

for_cortex_m4() {
  arm-none-eabi-g++ -std=c++20 "${flags[@]}" -mcpu=cortex-m4 -mthumb -Os -fno-exceptions -fno-rtti -Wno-psabi "$@"
}

case $1 in
  bare_metal)
    skip_without arm-none-eabi-g++
    for_cortex_m4 -c "$sources/firmware.cpp"
    ;;
  board)
    skip_without arm-none-eabi-g++
    spotter=$root/examples/keyword_spotter.cpp
    for_cortex_m4 -c "$spotter" -o spotter.o
    arm-none-eabi-nm --demangle --print-size --radix=d spotter.o >symbols
    if grep flopwise symbols; then fail "the firmware holds a part of flopwise"; fi
    # The most that is alive at once is the last block's input, its window of 33 frames and one result, all of 64 bytes.
    grep -E " 0*$(((1 + 33 + 1) * 64)) B activations$" symbols || fail "the arena is not 2,240 bytes of zeroed RAM"
    if for_cortex_m4 -fsyntax-only -DBOARD_RAM_KIB=4 -DBOARD_FLASH_KIB=32 "$spotter" >errors 2>&1; then
      fail "the spotter compiles for too small a board"
    fi
    for memory in RAM flash; do
      grep "assertion failed: the spotter needs more $memory" errors || fail "$(cat errors)"
    done
    ;;
  no_exceptions)
    run_with_each_compiler -std=c++20 -fno-exceptions -fno-rtti "$sources"/{firmware,traced}.cpp
    ;;
  crowded)
    IFS=, read -ra eigen <<<"$2"
    run_with_each_compiler -std=c++20 "${eigen[@]}" "$sources/crowded.cpp"
    ;;
  optimised)
    run_with_each_compiler -std=c++20 -O2 "$sources"/{firmware,optimised}.cpp
    ;;
  two_files)
    run_with_each_compiler -std=c++20 -O2 "$sources"/two_files{,_other}.cpp
    ;;
  cxx23)
    run_with_each_compiler -std=c++2b "$sources"/{firmware,traced}.cpp
    ;;
  openmp)
    IFS=, read -ra eigen <<<"$2"
    skip_without g++
    g++ -std=c++20 "${flags[@]}" "${eigen[@]}" -fopenmp "$sources/openmp.cpp" -o program
    ./program || fail "the program exits with $?"
    ;;
  cuda)
    skip_without nvcc
    nvcc -std=c++20 "-I$root/include" -Werror all-warnings "$sources"/{device_code.cu,firmware.cpp} -o program
    ./program || fail "built by nvcc, the program exits with $?"
    ;;
  *) fail "no such setting: $1" ;;
esac

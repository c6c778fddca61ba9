#!/usr/bin/env bash
# Compiles the headers with the toolchain that the argument names, and our warnings as errors. The one translation unit
# also holds the files of src/ and some programs, so that the templates are instantiated. No code is generated.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"

# check COMPILER [FLAGS] compiles the files that standard input names, relative to the root.
check() {
  sed "s|.*|#include \"$root/&\"|" >>unit.cpp
  "$1" --version | sed -n 1p
  "$@" -std=c++20 -fsyntax-only "${warnings[@]}" "-I$root/include" -isystem libraries -DFLOPWISE_HAVE_LIBZIP unit.cpp
}

programs=(tests/project/hostile/{firmware,optimised}.cpp)

everything() (
  cd "$root"
  find include -name '*.hpp' ! -path '*libtorch*' | sort
  printf '%s\n' src/*.cpp "${programs[@]}"
)

case $1 in
  gcc | clang)
    conda_environment compilers
    borrow_headers protozero zip.h zipconf.h
    ln -s "$prefix"/include/{flatbuffers,nlohmann,eigen3/Eigen,eigen3/unsupported} libraries
    ;;&
  gcc)
    everything | check "$prefix/bin/x86_64-conda-linux-gnu-g++"
    ;;
  clang) # With LLVM's standard library, since every other build has GCC's.
    everything | check "$prefix"/bin/clang++-* -nostdinc++ -isystem "$prefix/include/c++/v1"
    ;;
  mingw) # After <windows.h>, whose macros take many plain words.
    skip_without x86_64-w64-mingw32-g++-posix
    borrow_headers protozero flatbuffers nlohmann zip.h zipconf.h
    echo '#include <windows.h>' >unit.cpp
    (cd "$root" && ls include/flopwise/*.hpp src/*.cpp "${programs[@]}") | grep -v 'eigen\|executor' |
      check x86_64-w64-mingw32-g++-posix
    ;;
  *) fail "no such toolchain: $1" ;;
esac

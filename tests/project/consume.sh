#!/usr/bin/env bash
# Uses the library from outside its tree, in the way that the first argument names.
# shellcheck source=tests/project/common.sh
source "$(dirname "$0")/common.sh"
cp -r "$here/consumer" .

configure_library() { "$CMAKE" -S "$root" -B library -DFLOPWISE_BUILD_{CLI,EXAMPLES,TESTS,BENCH}=OFF "$@"; }

# Installed in one place and used from another: nothing may remember the prefix.
install_library() {
  configure_library
  "$CMAKE" --install library --prefix "$scratch/first"
  mv first prefix
}

configure_consumer() {
  rm -rf build
  "$CMAKE" -S consumer -B build "-DCMAKE_CXX_FLAGS=${warnings[*]}" "-DVERSION=$VERSION" "$@"
}

build_and_run() {
  "$CMAKE" --build build --target "$@"
  for program in "$@"; do "build/$program" "$root/tests/onnx/data/classifier.onnx"; done
}

# The consumer's own object must leave the heavy parts to the library.
build_and_run_compiled() {
  build_and_run use_compiled
  nm --demangle --undefined-only build/CMakeFiles/checks.dir/compiled/checks.cpp.o >undefined
  for entry in onnx::graph_of tf::graph_of keras::graph_of_file graph_of_any_format report_on 'Counted>::run('; do
    grep -qF "$entry" undefined || fail "the consumer compiles $entry itself"
  done
}

# A repository of the files as they are now, which may not be committed, or in Git at all.
configure_fetching_consumer() {
  skip_without git
  mkdir repository
  cp -r "$root"/{CMakeLists.txt,LICENSE,cmake,include,src} repository
  git -C repository init -q
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm Snapshot
  configure_consumer "-DREPOSITORY=file://$scratch/repository" "-DTAG=$(git -C repository rev-parse HEAD)" "$@"
}

# refuses MESSAGE [CMAKE ARGUMENTS]
refuses() {
  if configure_consumer "${@:2}" >refusal 2>&1; then fail "accepted ${*:2}"; fi
  tr -s ' \n' ' ' <refusal | grep -F "$1" || fail "the message lacks '$1': $(cat refusal)"
}

compile_and_run() {
  "$CXX" -std=c++20 "${warnings[@]}" "$@" consumer/use_core.cpp -o use_core
  [[ $(./use_core) == "flopwise $VERSION" ]] || fail "wrong version"
}

without_dependencies=(-DCMAKE_DISABLE_FIND_PACKAGE_{Eigen3,nlohmann_json,GTest,benchmark,CLI11}"=ON")

case $1 in
  package) # Made on a machine without the components' dependencies, used on one with them.
    configure_library "${without_dependencies[@]}"
    (cd library && "$CPACK" -G TGZ)
    mkdir prefix
    tar -xzf library/flopwise-"$VERSION"-*.tar.gz -C prefix --strip-components 1
    configure_consumer "-DCMAKE_PREFIX_PATH=$scratch/prefix" "-DCOMPONENTS=eigen;import"
    build_and_run use_eigen use_import
    ;;
  install)
    install_library
    export CMAKE_PREFIX_PATH=$scratch/prefix
    configure_consumer "${without_dependencies[@]}"
    build_and_run use_core
    configure_consumer -DVERSION=0.1 # What the users of the first release wrote.
    refuses "'eigen' needs Eigen 3.4" -DCOMPONENTS=eigen "${without_dependencies[@]}"
    refuses "'compiled' is not in this package" -DCOMPONENTS=compiled
    refuses "'onnx' does not exist" -DCOMPONENTS=onnx
    refuses "compatible with requested version" -DVERSION=99
    # A static libzip is linked through its package file, which names what it needs in turn.
    mkdir -p prefix/{lib,share/libzip}
    touch prefix/{include/zip.h,lib/libzip.a}
    echo 'add_library(libzip::zip INTERFACE IMPORTED)
          target_link_libraries(libzip::zip INTERFACE needed_by_libzip)' >prefix/share/libzip/libzip-config.cmake
    configure_consumer -DCOMPONENTS=import
    grep -rqe -lneeded_by_libzip build || fail "a static libzip is linked without its dependencies"
    ;;
  command)
    "$CMAKE" --install "$2" --prefix "$scratch/prefix" >/dev/null
    prefix/bin/flopwise --version | grep -F "$VERSION"
    for file in man/man1/flopwise.1 bash-completion/completions/flopwise zsh/site-functions/_flopwise \
      fish/vendor_completions.d/flopwise.fish; do
      grep -q flopwise "prefix/share/$file" || fail "$file is not installed"
    done
    ;;
  installed_compiled)
    "$CMAKE" --install "$2" --prefix "$scratch/first" >/dev/null
    mv first prefix
    export CMAKE_PREFIX_PATH=$scratch/prefix
    configure_consumer -DCOMPONENTS=compiled
    build_and_run_compiled
    refuses "'compiled' needs Eigen 3.4" -DCOMPONENTS=compiled "${without_dependencies[@]}"
    built_with=prefix/share/cmake/flopwise/flopwise-built-with.cmake
    echo 'set(built_import "OTHER")' >>"$built_with"
    refuses "was built with the optional readers [OTHER]" -DCOMPONENTS=compiled
    echo 'set(built_eigen "3.0.0")' >>"$built_with"
    refuses "was built with Eigen 3.0.0" -DCOMPONENTS=compiled
    ;;
  subdirectory)
    configure_consumer "-DSUBDIRECTORY=$root"
    "$CMAKE" --build build
    [[ -z $(find build/flopwise -name '*.o') ]] || fail "the library is compiled although nothing links it"
    build_and_run use_core use_eigen
    "$CMAKE" --install build --prefix "$scratch/prefix"
    [[ ! -e prefix ]] || fail "the library installs itself along with its consumer"
    ;;
  fetch_content)
    configure_fetching_consumer "${without_dependencies[@]}"
    build_and_run use_core
    ;;
  fetch_compiled) # With Clang if it is there, as installed_compiled has the project's own compiler.
    CXX=$(command -v clang++ || echo "$CXX")
    configure_fetching_consumer
    build_and_run_compiled
    ;;
  pkg_config)
    skip_without pkg-config
    install_library
    export PKG_CONFIG_PATH=$scratch/prefix/share/pkgconfig
    pkg-config --exact-version "$VERSION" flopwise
    read -ra flags < <(pkg-config --cflags flopwise)
    compile_and_run "${flags[@]}"
    ;;
  include_path)
    compile_and_run "-I$root/include"
    ;;
  single_header)
    "$CMAKE" -DOUTPUT=single/flopwise/flopwise.hpp -P "$root/cmake/single-header.cmake"
    compile_and_run -Isingle
    ;;
  *) fail "no such way: $1" ;;
esac

# What the project's own programs share: the command, examples, tests, benchmarks and fuzzers.
# None of it reaches a project that only uses the library.

option(FLOPWISE_WERROR "Treat warnings in the project's own programs as errors" OFF)
option(FLOPWISE_HEADER_ONLY "Build the project's own programs without flopwise::compiled" OFF)
set(FLOPWISE_REFERENCE_DIR "" CACHE PATH "Counts and model files from PyTorch and TensorFlow; tests skip without it")
set(FLOPWISE_FAULTS_DIR "" CACHE PATH "Model files with their true figures in expected.json; tests skip without it")
set(FLOPWISE_ONNX_TESTDATA_DIR "" CACHE PATH "ONNX's backend test data (the folder of node/); tests skip without it")

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
find_package(Threads REQUIRED)

function(flopwise_require target what)
  if(NOT TARGET ${target})
    message(FATAL_ERROR "The project's programs need ${what}. Run ./dev deps, or configure with --preset headers to "
                        "install the library alone.")
  endif()
endfunction()
flopwise_require(flopwise::eigen "${flopwise_eigen_needs}")
flopwise_require(flopwise::import "${flopwise_import_needs}")

add_library(flopwise_warnings INTERFACE)
target_compile_options(flopwise_warnings INTERFACE -Wall -Wextra -Wconversion -Wshadow
                                                   $<$<BOOL:${FLOPWISE_WERROR}>:-Werror>)

add_library(flopwise_program INTERFACE)
target_link_libraries(flopwise_program INTERFACE flopwise::eigen flopwise::import flopwise_warnings Threads::Threads)
# Forced inlining makes `cost` fast and the compiler slow. A target that wants it sets this property.
target_compile_definitions(flopwise_program INTERFACE
                           $<$<NOT:$<BOOL:$<TARGET_PROPERTY:FLOPWISE_FORCED_INLINING>>>:FLOPWISE_NO_FORCED_INLINING>)

if(PROJECT_IS_TOP_LEVEL)
  find_program(FLOPWISE_CCACHE ccache)
  if(FLOPWISE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    # With paths made relative, ccache serves objects to another copy of the sources, such as an unpacked sdist.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${FLOPWISE_CCACHE})
  endif()
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=mold FLOPWISE_HAVE_MOLD)
  target_link_options(flopwise_program INTERFACE $<$<BOOL:${FLOPWISE_HAVE_MOLD}>:-fuse-ld=mold>)
endif()

# A program links flopwise::compiled, unless its property FLOPWISE_HEADER_ONLY is set, as by the option of that name.
function(flopwise_add_program target)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES FLOPWISE_HEADER_ONLY ${FLOPWISE_HEADER_ONLY})
  target_link_libraries(${target} PRIVATE flopwise_program
                                          $<$<NOT:$<BOOL:$<TARGET_PROPERTY:FLOPWISE_HEADER_ONLY>>>:flopwise::compiled>)
endfunction()

# Tests the code as users' optimised builds have it, even in GCC's unoptimised build. Clang's has the sanitizers.
function(flopwise_force_inlining target)
  set_target_properties(${target} PROPERTIES FLOPWISE_FORCED_INLINING ON)
  target_compile_options(${target} PRIVATE $<$<AND:$<CONFIG:Check>,$<CXX_COMPILER_ID:GNU>>:-O1>)
endfunction()

# Tells a test or a benchmark where its files are. A folder that was not given stays undefined, for `#ifdef`.
function(flopwise_define_paths target)
  target_compile_definitions(${target} PRIVATE FLOPWISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  foreach(folder FLOPWISE_REFERENCE_DIR FLOPWISE_FAULTS_DIR FLOPWISE_ONNX_TESTDATA_DIR)
    if(${folder})
      target_compile_definitions(${target} PRIVATE ${folder}="${${folder}}")
    endif()
  endforeach()
endfunction()

# One program for each .cpp file of the current folder, named <prefix>_<file>. `configure` is called with the target;
# then <file>.cmake, if there is one, may change `${target}`.
function(flopwise_add_program_per_file prefix configure)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_custom_target(flopwise_${prefix}_all)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    set(target ${prefix}_${name})
    flopwise_add_program(${target} ${source})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
    add_dependencies(flopwise_${prefix}_all ${target})
    cmake_language(CALL ${configure} ${target})
    include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
  endforeach()
endfunction()

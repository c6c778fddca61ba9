# Builds the programs in the folder RELEASE against today's headers, and makes a test of each.
cmake_minimum_required(VERSION 3.21)
project(released_programs CXX)
enable_testing()

get_filename_component(root ../../.. ABSOLUTE)
add_subdirectory(${root} flopwise EXCLUDE_FROM_ALL)
link_libraries(flopwise::eigen flopwise::import)

# A shared precompiled core would hide that another header has stopped including it, but names.py checks that.
file(CONFIGURE OUTPUT core.cpp CONTENT "")
add_library(core OBJECT core.cpp)
target_precompile_headers(core PRIVATE <flopwise/flopwise.hpp>)

# All are header-only but those that read files, whose readers would take longer to compile than all the rest.
set(reading_files examples/evolution manual/importing_1 manual/onnx_1 manual/tensorflow_1)

# A report for people may gain totals, but each line that it had must stay as it was.
set(printing_reports manual/command_1)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${RELEASE} ${RELEASE}/*/*.cpp)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "[.]cpp$" "" program ${source})
  string(REPLACE "/" "_" target ${program})
  add_executable(${target} ${RELEASE}/${source})
  if(program IN_LIST reading_files)
    target_compile_definitions(${target} PRIVATE FLOPWISE_COMPILED)
    target_link_libraries(${target} PRIVATE ${COMPILED_LIBRARY} flopwise::import)
  else()
    target_precompile_headers(${target} REUSE_FROM core)
  endif()

  if(program MATCHES "^examples/")
    include(${RELEASE}/${program}.cmake OPTIONAL)
    add_test(NAME ${target} COMMAND ${target} "$<TARGET_PROPERTY:${target},EXAMPLE_ARGUMENTS>" COMMAND_EXPAND_LISTS)
  else()
    configure_file(${RELEASE}/${program}.txt ${target}.run/expected.txt COPYONLY)
    add_test(NAME ${target} WORKING_DIRECTORY ${target}.run
             COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${target}>
                     -DMAY_ADD_LINES=$<IN_LIST:${program},${printing_reports}> -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
  endif()
endforeach()

configure_file(${root}/tests/onnx/data/classifier.onnx manual_importing_1.run/model.onnx COPYONLY)
configure_file(${root}/tests/onnx/data/classifier.onnx manual_onnx_1.run/model.onnx COPYONLY)
configure_file(${root}/tests/tensorflow/fixtures/gru_frozen.pb manual_tensorflow_1.run/model.pb COPYONLY)

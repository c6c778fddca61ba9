# Every ```cpp block of the manual is a whole program, built and run here. Three comments, each on a line of its own
# and invisible in the rendered page, add to that:
#   <!-- file: tests/onnx/data/tiny.onnx as model.onnx -->   before the block: a file that the program reads
#   <!-- needs: LibTorch -->                                 before the block: it is skipped without that
#   <!-- output -->                                          before a ```text block after it: what it must print

# Moves the part of `rest` before `marker` into `taken`, and drops the marker. Takes everything if there is no marker.
function(take_until marker rest_name taken_name)
  string(FIND "${${rest_name}}" "${marker}" start)
  string(SUBSTRING "${${rest_name}}" 0 ${start} taken)
  set(after "")
  if(start GREATER_EQUAL 0)
    string(LENGTH "${marker}" length)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${${rest_name}}" ${end} -1 after)
  endif()
  set(${taken_name} "${taken}" PARENT_SCOPE)
  set(${rest_name} "${after}" PARENT_SCOPE)
endfunction()

function(add_snippet target code text_before text_after)
  if(text_before MATCHES "<!-- needs: LibTorch -->" AND NOT TARGET flopwise_libtorch)
    flopwise_skip_without_libtorch(${target} docs)
    return()
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.run)
  # Written through a copy, so that an unchanged snippet is not compiled again.
  file(WRITE ${folder}/source "${code}\n")
  file(COPY_FILE ${folder}/source ${folder}/${target}.cpp ONLY_IF_DIFFERENT)
  flopwise_add_program(${target} ${folder}/${target}.cpp)
  target_compile_options(${target} PRIVATE -O0)
  if(text_before MATCHES "<!-- needs: LibTorch -->")
    target_link_libraries(${target} PRIVATE flopwise_libtorch)
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  string(REGEX MATCHALL "<!-- file: [^ ]+ as [^ ]+ -->" inputs "${text_before}")
  foreach(input IN LISTS inputs)
    string(REGEX MATCH "file: ([^ ]+) as ([^ ]+)" input "${input}")
    configure_file(${PROJECT_SOURCE_DIR}/${CMAKE_MATCH_1} ${folder}/${CMAKE_MATCH_2} COPYONLY)
  endforeach()

  file(REMOVE ${folder}/expected.txt)
  if(text_after MATCHES "<!-- output -->")
    take_until("<!-- output -->" text_after skipped)
    take_until("```text\n" text_after skipped)
    take_until("```" text_after expected)
    file(WRITE ${folder}/expected.txt "${expected}")
  endif()
  add_test(NAME ${target} WORKING_DIRECTORY ${folder}
           COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${target}> -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
  set_tests_properties(${target} PROPERTIES LABELS docs)
endfunction()

function(add_page page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${page})
  string(REGEX REPLACE "^docs/|\\.md$" "" name ${name})
  string(REPLACE "/" "_" name ${name})
  file(READ ${page} rest)
  take_until("```cpp\n" rest text_before)
  set(number 0)
  while(NOT rest STREQUAL "")
    math(EXPR number "${number} + 1")
    take_until("\n```" rest code)
    take_until("```cpp\n" rest text_after)
    add_snippet(docs_${name}_${number} "${code}" "${text_before}" "${text_after}")
    set(text_before "${text_after}")
  endwhile()
endfunction()

option(FLOPWISE_TEST_DOCS "Build and run the programs in the manual" ON)
if(FLOPWISE_TEST_DOCS)
  file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md
       ${PROJECT_SOURCE_DIR}/docs/reference/*.md)
  foreach(page IN LISTS pages)
    add_page(${page})
  endforeach()
endif()

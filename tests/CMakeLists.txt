# A folder with a CMakeLists.txt builds itself. The .cpp files of any other folder are an area of GoogleTest cases.
#
# Most of the time of compiling goes on templates that many areas need: ours, GoogleTest's and the JSON library's. So
# the areas are one program, compiled as a single translation unit. Only `core` is apart, as it is optimised.

set(FLOPWISE_TEST_AREAS "" CACHE STRING "The folders of tests/ that the program test_areas holds; if empty, all")
set(FLOPWISE_OMIT_TEST_AREAS "" CACHE STRING "Folders of tests/ that it leaves out")

find_package(GTest QUIET CONFIG)
flopwise_require(GTest::gmock "GoogleTest and GoogleMock (Debian: libgtest-dev, libgmock-dev)")
include(${PROJECT_SOURCE_DIR}/cmake/libtorch.cmake)

# For an area that runs the command. test_areas is built along with everything else, and must not wait for the command:
# its compilation is the longest, so it has to start early.
function(build_command_with target)
  if(TARGET flopwise_cli AND NOT target STREQUAL "test_areas")
    add_dependencies(${target} flopwise_cli)
  endif()
endfunction()

# add_test_program(<target> <area>...). Then each <area>/area.cmake, if there is one, may change `${target}`.
function(add_test_program target)
  set(unit "")
  foreach(area IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${area}/*.cpp)
    if(NOT sources)
      message(FATAL_ERROR "There are no tests in tests/${area}")
    endif()
    list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"\n")
    string(APPEND unit "#define FLOPWISE_TEST_DIR \"${CMAKE_CURRENT_SOURCE_DIR}/${area}\"\n" ${sources}
                       "#undef FLOPWISE_TEST_DIR\n")
  endforeach()
  file(GENERATE OUTPUT ${target}.cpp CONTENT "${unit}")

  flopwise_add_program(${target} ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_link_libraries(${target} PRIVATE GTest::gmock GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  flopwise_define_paths(${target})
  if(TARGET flopwise_cli)
    target_compile_definitions(${target} PRIVATE FLOPWISE_COMMAND="$<TARGET_FILE:flopwise_cli>")
  endif()
  foreach(area IN LISTS ARGN)
    include(${CMAKE_CURRENT_SOURCE_DIR}/${area}/area.cmake OPTIONAL)
  endforeach()
endfunction()

function(add_unit_test name)
  set(scratch ${CMAKE_CURRENT_BINARY_DIR}/scratch/${name})
  file(MAKE_DIRECTORY ${scratch})
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${scratch})
  set_tests_properties(${name} PROPERTIES LABELS unit COST 100 FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

set(areas "")
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES ON RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  elseif(sources AND NOT folder STREQUAL "core")
    list(APPEND areas ${folder})
    # For work on one area, each is also a program that is built only when asked for.
    add_test_program(test_${folder} ${folder})
    set_target_properties(test_${folder} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
if(FLOPWISE_TEST_AREAS)
  set(areas ${FLOPWISE_TEST_AREAS})
endif()
list(REMOVE_ITEM areas "" ${FLOPWISE_OMIT_TEST_AREAS})

add_test_program(test_areas ${areas})
add_unit_test(areas)
add_test_program(test_core core)
add_unit_test(core)

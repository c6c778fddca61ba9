file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT sources)
  return()
endif()

find_package(CLI11 QUIET)
flopwise_require(CLI11::CLI11 "CLI11 (Debian: libcli11-dev)")

# All but main is compiled once, for the command and for the Python module. Subcommands register themselves, so a
# static library would lose them.
list(FILTER sources EXCLUDE REGEX "/main[.]cpp$")
add_library(flopwise_commands OBJECT ${sources})
set_target_properties(flopwise_commands PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)
target_link_libraries(flopwise_commands PRIVATE CLI11::CLI11 PUBLIC flopwise_program
                      $<$<NOT:$<BOOL:${FLOPWISE_HEADER_ONLY}>>:flopwise::compiled>)

flopwise_add_program(flopwise_cli main.cpp)
target_link_libraries(flopwise_cli PRIVATE flopwise_commands)
set_target_properties(flopwise_cli PROPERTIES OUTPUT_NAME flopwise RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(target flopwise_commands)
file(GLOB extras CONFIGURE_DEPENDS *.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()

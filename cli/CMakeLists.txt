file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT sources)
  return()
endif()

find_package(CLI11 QUIET)
flopwise_require(CLI11::CLI11 "CLI11 (Debian: libcli11-dev)")

flopwise_add_program(flopwise_cli ${sources})
target_link_libraries(flopwise_cli PRIVATE CLI11::CLI11)
set_target_properties(flopwise_cli PROPERTIES OUTPUT_NAME flopwise RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                              UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set(target flopwise_cli)
file(GLOB extras CONFIGURE_DEPENDS *.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()

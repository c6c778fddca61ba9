# Runs PROGRAM, and compares what it prints with expected.txt in the working directory, if there is one.
execute_process(COMMAND ${PROGRAM} OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)

function(trim_lines name)
  string(REGEX REPLACE " +\n" "\n" text "${${name}}\n")
  string(REGEX REPLACE "\n+$" "" text "${text}")
  set(${name} "${text}" PARENT_SCOPE)
endfunction()

if(EXISTS ${CMAKE_CURRENT_BINARY_DIR}/expected.txt)
  file(READ ${CMAKE_CURRENT_BINARY_DIR}/expected.txt expected)
  trim_lines(expected)
  trim_lines(printed)
  if(NOT printed STREQUAL expected)
    message(NOTICE "The page says:\n${expected}\n\nThe program prints:\n${printed}\n")
    message(FATAL_ERROR "The output in the manual is out of date")
  endif()
endif()

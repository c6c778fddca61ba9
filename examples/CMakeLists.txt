# Each example is also a test: it must exit with status 0. <name>.cmake may set EXAMPLE_ARGUMENTS on `${target}`.
function(configure_example target)
  if(FLOPWISE_BUILD_TESTS)
    add_test(NAME ${target} COMMAND ${target} "$<TARGET_PROPERTY:${target},EXAMPLE_ARGUMENTS>" COMMAND_EXPAND_LISTS)
    set_tests_properties(${target} PROPERTIES LABELS examples)
  endif()
endfunction()

flopwise_add_program_per_file(example configure_example)

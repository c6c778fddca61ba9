if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "FLOPWISE_BUILD_FUZZ needs Clang, for libFuzzer. Configure with --preset fuzz.")
endif()

function(configure_fuzzer target)
  # The importers must be instrumented too.
  set_target_properties(${target} PROPERTIES FLOPWISE_HEADER_ONLY ON)
  set(instrument -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(${target} PRIVATE ${instrument})
  target_link_options(${target} PRIVATE ${instrument})
endfunction()

flopwise_add_program_per_file(fuzz configure_fuzzer)

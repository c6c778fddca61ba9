find_package(benchmark QUIET)
flopwise_require(benchmark::benchmark_main "Google Benchmark (Debian: libbenchmark-dev)")

# The published figures are for the headers at -O2, whatever the build type. A benchmark may bring its own main().
function(configure_benchmark target)
  target_link_libraries(${target} PRIVATE benchmark::benchmark_main)
  target_compile_options(${target} PRIVATE -O2)
  target_compile_definitions(${target} PRIVATE NDEBUG)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  set_target_properties(${target} PROPERTIES FLOPWISE_FORCED_INLINING ON FLOPWISE_HEADER_ONLY ON
                                             RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
  flopwise_define_paths(${target})
endfunction()

flopwise_add_program_per_file(bench configure_benchmark)

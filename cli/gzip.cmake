# PyTorch's profiler may write its traces with gzip. Without zlib, the command asks for them to be unpacked.
find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  target_link_libraries(${target} PRIVATE ZLIB::ZLIB)
  target_compile_definitions(${target} PRIVATE FLOPWISE_HAVE_ZLIB)
endif()

# The target flopwise_libtorch, for the project's own programs that use import/libtorch.hpp. It is made by hand, since
# LibTorch's package file looks for CUDA, BLAS and protobuf, none of which those programs need.

set(FLOPWISE_TORCH_DIR "" CACHE PATH "A prefix with LibTorch in include/ and lib/; tests skip without it")

function(flopwise_skip_without_libtorch test label)
  add_test(NAME ${test} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: FLOPWISE_TORCH_DIR is not set")
  set_tests_properties(${test} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION "Skipped")
endfunction()

if(FLOPWISE_TORCH_DIR)
  if(NOT EXISTS ${FLOPWISE_TORCH_DIR}/include/ATen/ATen.h)
    message(FATAL_ERROR "FLOPWISE_TORCH_DIR is ${FLOPWISE_TORCH_DIR}, which has no include/ATen/ATen.h")
  endif()
  add_library(flopwise_libtorch INTERFACE)
  # A conda prefix has other versions of our own dependencies too, so it is searched last.
  target_compile_options(flopwise_libtorch INTERFACE -idirafter${FLOPWISE_TORCH_DIR}/include
                                                     -idirafter${FLOPWISE_TORCH_DIR}/include/torch/csrc/api/include)
  foreach(library torch_cpu c10)
    target_link_libraries(flopwise_libtorch INTERFACE
                          ${FLOPWISE_TORCH_DIR}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX})
  endforeach()
  # It may have been built with a newer C++ library than the compiler's, which it brings along.
  target_link_options(flopwise_libtorch INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--allow-shlib-undefined>)
endif()

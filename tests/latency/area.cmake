include(${PROJECT_SOURCE_DIR}/cli/kernels/link.cmake)
if(FLOPWISE_X86_KERNELS AND CMAKE_NM AND NOT TEST latency.avx2_shares_no_code)
  foreach(set avx2 avx512)
    add_test(NAME latency.${set}_shares_no_code
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:flopwise_kernels_${set}> -P
                     ${CMAKE_CURRENT_LIST_DIR}/shared_symbols.cmake)
  endforeach()
endif()
build_command_with(${target})

include(${PROJECT_SOURCE_DIR}/cli/kernels/link.cmake)
# The comparisons with onnxruntime are built if it is found: pass its prefix in CMAKE_PREFIX_PATH.
find_path(FLOPWISE_ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(FLOPWISE_ONNXRUNTIME_LIBRARY onnxruntime)
if(FLOPWISE_ONNXRUNTIME_INCLUDE AND FLOPWISE_ONNXRUNTIME_LIBRARY)
  target_include_directories(${target} SYSTEM PRIVATE ${FLOPWISE_ONNXRUNTIME_INCLUDE})
  target_link_libraries(${target} PRIVATE ${FLOPWISE_ONNXRUNTIME_LIBRARY})
  target_compile_definitions(${target} PRIVATE FLOPWISE_HAVE_ONNXRUNTIME)
endif()

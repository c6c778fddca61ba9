include(${PROJECT_SOURCE_DIR}/cli/kernels/link.cmake)

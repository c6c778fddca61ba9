# flopwise::compiled. Each heavy entry point is a template, declared by its public header and defined in an *_inl.hpp.
# With FLOPWISE_COMPILED the public headers leave those definitions out, and the files here instantiate them. Either way
# it is the same function with the same definition, so one program may have files of both kinds.
if(NOT TARGET flopwise::eigen OR NOT TARGET flopwise::import)
  if(FLOPWISE_BUILD_COMPILED)
    message(FATAL_ERROR "FLOPWISE_BUILD_COMPILED needs ${flopwise_compiled_needs}")
  endif()
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(flopwise_compiled STATIC ${sources})
add_library(flopwise::compiled ALIAS flopwise_compiled)
target_compile_definitions(flopwise_compiled PUBLIC FLOPWISE_COMPILED)
# An installed package finds these two on the machine that uses it.
target_link_libraries(flopwise_compiled PUBLIC $<BUILD_INTERFACE:flopwise::eigen> $<BUILD_INTERFACE:flopwise::import>)
set_target_properties(flopwise_compiled PROPERTIES EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON
                                                   EXCLUDE_FROM_ALL $<NOT:$<BOOL:${FLOPWISE_BUILD_COMPILED}>>)
# The importers instantiate the rules of the same ops, and import_model links them all, so they are one unit.
set_target_properties(flopwise_compiled PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(onnx.cpp tensorflow.cpp tflite.cpp keras.cpp torch.cpp hub.cpp device.cpp import.cpp
                            PROPERTIES UNITY_GROUP importers)
if(TARGET flopwise_warnings)
  target_link_libraries(flopwise_compiled PRIVATE $<BUILD_INTERFACE:flopwise_warnings>)
endif()

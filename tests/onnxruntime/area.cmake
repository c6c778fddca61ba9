target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cli)
if(TARGET flopwise_cli)
  add_dependencies(${target} flopwise_cli)
endif()

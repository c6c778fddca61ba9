if(TARGET flopwise_cli)
  add_dependencies(${target} flopwise_cli)
endif()

target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cli)
build_command_with(${target})

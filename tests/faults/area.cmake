build_command_with(${target})

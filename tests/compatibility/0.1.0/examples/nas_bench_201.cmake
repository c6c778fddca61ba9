set_target_properties(${target} PROPERTIES EXAMPLE_ARGUMENTS 372)

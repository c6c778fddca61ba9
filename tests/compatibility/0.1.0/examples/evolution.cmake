set_target_properties(${target} PROPERTIES EXAMPLE_ARGUMENTS "--generations;3;--children;32")

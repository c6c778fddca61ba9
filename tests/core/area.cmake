flopwise_force_inlining(${target})

# Every kernel is compiled on three scalars, and run on tiny tensors: optimising takes far longer than it saves.
target_compile_options(${target} PRIVATE -O0)

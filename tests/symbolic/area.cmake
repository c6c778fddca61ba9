# Every op is instantiated on Expr here, which is slow to optimise and quick to run.
target_compile_options(${target} PRIVATE $<$<CONFIG:Check>:-O0>)

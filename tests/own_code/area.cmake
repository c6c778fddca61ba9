# Eigen's products are compiled in many forms, and run on small matrices.
target_compile_options(${target} PRIVATE -O0)

# Compiles the kernels into every CPU backend, with that backend's instruction set.

"""What all kernels share: structs, memory, columns, sorts, seeds and the stop signal."""

from fasttree._kernels.vector.table cimport VectorKernels


cdef VectorKernels vector

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job


cdef class Fit:
    cdef Job job
    cdef Buffer groups
    cdef Buffer sources
    cdef Buffer places
    cdef object arrays  # Everything that `job` points into.
    cdef readonly object rows
    cdef int cancelled

from libc.stdint cimport int64_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job


cdef int describe_table(Job* job, table, Buffer* groups, Buffer* sources, Buffer* places) except -1
cdef void plan_storage(Job* job, int64_t max_stored_codes) noexcept nogil


cdef class Fit:
    cdef Job job
    cdef Buffer groups
    cdef Buffer sources
    cdef Buffer places
    cdef object arrays  # Everything that `job` points into.
    cdef readonly object rows
    cdef int cancelled

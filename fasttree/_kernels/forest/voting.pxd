from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.prediction.forks cimport Layout


cdef struct Voter:
    Layout* layout
    const double* table  # The rows that its leaves name. NULL if they carry their values themselves.


cdef class Voters:
    cdef Voter* voters
    cdef int64_t n_trees
    cdef int64_t n_features
    cdef readonly int64_t width  # Values in a leaf.
    cdef const int64_t* tested
    cdef int64_t n_tested
    cdef const uint32_t* slots
    cdef object owners

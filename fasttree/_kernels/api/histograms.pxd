from libc.stdint cimport int64_t

from fasttree.engine cimport fasttree_context


cdef int histogram(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
    double* out, int64_t size
) noexcept nogil

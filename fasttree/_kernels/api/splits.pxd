from libc.stdint cimport int64_t, uint8_t

from fasttree.engine cimport fasttree_context, fasttree_split


cdef int score_thresholds(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, double* thresholds,
    double* scores, int64_t size, int64_t* n_thresholds
) noexcept nogil
cdef int best_split(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
    fasttree_split* split, uint8_t* goes_left, int64_t size
) noexcept nogil
cdef int partition(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, int64_t feature, const uint8_t* goes_left,
    int64_t size, int64_t* out, int64_t* n_left
) noexcept nogil

from libc.stdint cimport int64_t

from fasttree._kernels.c45.vertices cimport Bench, Rules, Vertex


cdef double count_errors(const double* class_weights, int64_t n_classes, double* weight) noexcept nogil
cdef double estimate_leaf(const Rules* rules, double weight, double errors) noexcept nogil
cdef int estimate_raised(Bench* bench, Vertex* vertex, Vertex* largest, double* estimate) except -1 nogil

from libc.stdint cimport int64_t

from fasttree._kernels.common.structs cimport Job
from fasttree._kernels.c45.vertices cimport Bench, Rows, Vertex


cdef int allocate_rows(Rows* rows, int64_t capacity, bint is_weighted) except -1 nogil
cdef void add_rows(Rows* rows, const Rows* source, int64_t start, int64_t stop, double share) noexcept nogil
cdef void add_class_weights(const Job* job, const Rows* rows, double* class_weights) noexcept nogil
cdef void weigh_classes(const Job* job, Vertex* vertex) noexcept nogil
cdef int divide_rows(Bench* bench, Vertex* vertex, bint joins_stored) except -1 nogil
cdef int take_rows(const Job* job, Vertex* child) except -1 nogil

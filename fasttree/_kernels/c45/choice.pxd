from fasttree._kernels.c45.vertices cimport Bench, Vertex


cdef int choose_test(Bench* bench, Vertex* vertex) except -1 nogil

from fasttree._kernels.c45.vertices cimport Bench, Vertex


cdef int open_vertex(Bench* bench, Vertex* vertex) except -1 nogil
cdef int close_vertex(Bench* bench, Vertex* vertex) except -1 nogil
cdef int finish_subtree(Bench* bench, Vertex* top) except -1 nogil

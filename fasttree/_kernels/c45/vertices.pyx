"""Make, move and free the vertices of a linked tree. All that a walk allocates hangs from one of them."""

from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fasttree._kernels.common.buffers cimport allocate


cdef Vertex* new_vertices(const Job* job, Vertex* parent, int64_t n) except NULL nogil:
    """Leaves without rows, in one block."""
    cdef size_t size = n * (sizeof(Vertex) + job.n_classes * sizeof(double) + job.n_groups)
    cdef Vertex* vertices = <Vertex*>memset(allocate(size), 0, size)
    cdef double* class_weights = <double*>(vertices + n)
    cdef uint8_t* spent_lanes = <uint8_t*>(class_weights + n * job.n_classes)
    cdef int64_t i
    for i in range(n):
        vertices[i].parent, vertices[i].is_new = parent, True
        vertices[i].class_weights = class_weights + i * job.n_classes
        vertices[i].spent_lanes = spent_lanes + i * job.n_groups
        if parent != NULL:
            memcpy(vertices[i].spent_lanes, parent.spent_lanes, job.n_groups)
    return vertices


cdef void drop_rows(Vertex* vertex) noexcept nogil:
    free(vertex.held.block)
    free(vertex.histogram)
    vertex.held, vertex.histogram = Rows(NULL, NULL, 0, NULL), NULL


cdef void make_leaf(Vertex* top) noexcept nogil:
    """Free all that is below, from the last child to the first."""
    cdef Vertex* vertex = top
    while True:
        if vertex.n_children:
            vertex.n_children -= 1
            vertex = vertex.children + vertex.n_children
            continue
        free(vertex.children)
        vertex.children = NULL
        if vertex == top:
            return
        drop_rows(vertex)
        vertex = vertex.parent


cdef void raise_child(Vertex* vertex, Vertex* child) noexcept nogil:
    """Give the vertex its child's test and children, in place of its own."""
    cdef Vertex raised = child[0]
    cdef int64_t i
    child.children, child.n_children = NULL, 0
    make_leaf(vertex)
    vertex.test, vertex.children, vertex.n_children = raised.test, raised.children, raised.n_children
    for i in range(vertex.n_children):
        vertex.children[i].parent = vertex

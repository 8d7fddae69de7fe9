"""The two things done to every vertex: open it on the way down, and close it on the way up.

C4.5 is defined as three passes: grow, collapse from the root down, and prune from the leaves up. Whether a
vertex collapses depends only on the errors of the subtree as it was grown, so one walk can do all three, and
prune each vertex while its rows are still at hand.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from fasttree._kernels.common.pulse cimport poll
from fasttree._kernels.c45.choice cimport choose_test
from fasttree._kernels.c45.counts cimport pass_histogram
from fasttree._kernels.c45.estimates cimport count_errors, estimate_leaf, estimate_raised
from fasttree._kernels.c45.shares cimport divide_rows, take_rows, weigh_classes
from fasttree._kernels.c45.vertices cimport (
    Rules,
    drop_rows,
    exceeds,
    feature_of,
    is_last_child,
    make_leaf,
    new_vertices,
    raise_child,
    reaches,
    tolerance,
)

# A subtree must save more training errors than this, or it collapses.
cdef double COLLAPSE_SLACK = 1e-3
# The smaller tree wins if its estimated errors are no more than this above the other's.
cdef double PRUNING_SLACK = 0.1


cdef int open_vertex(Bench* bench, Vertex* vertex) except -1 nogil:
    """Weigh its rows and, if it is new, search them. Return whether it has children to open."""
    cdef const Rules* rules = bench.rules
    cdef int64_t n_children
    if vertex.held.rows == NULL:
        take_rows(rules.job, vertex)
    weigh_classes(rules.job, vertex)
    vertex.n_rows = vertex.held.n
    vertex.errors = count_errors(vertex.class_weights, rules.job.n_classes, &vertex.weight)
    poll(&bench.space.scratch, vertex.n_rows + rules.job.n_classes)

    cdef bint may_split = not exceeds(2 * rules.min_cases, vertex.weight) and fabs(vertex.errors) >= tolerance()
    if vertex.is_new and may_split and choose_test(bench, vertex):
        n_children = rules.n_branches[feature_of(rules.job, &vertex.test)]
        vertex.children = new_vertices(rules.job, vertex, n_children)
        vertex.n_children = n_children
    if vertex.n_children:
        divide_rows(bench, vertex, False)
    pass_histogram(bench, vertex)
    return vertex.n_children > 0


cdef void collapse(Vertex* vertex) noexcept nogil:
    cdef int64_t i
    vertex.grown_errors = 0 if vertex.n_children else vertex.errors
    for i in range(vertex.n_children):
        vertex.grown_errors += vertex.children[i].grown_errors
    if vertex.n_children and vertex.grown_errors >= vertex.errors - COLLAPSE_SLACK:
        make_leaf(vertex)


cdef int prune(Bench* bench, Vertex* vertex) except -1 nogil:
    """Return whether a child was raised."""
    cdef double as_leaf = estimate_leaf(bench.rules, vertex.weight, vertex.errors), as_tree = 0, raised = INFINITY
    cdef Vertex* largest = vertex.children
    cdef Vertex* child
    cdef int64_t i
    vertex.estimate, vertex.shares_rows = as_leaf, False
    if vertex.n_children == 0:
        return False
    cdef bint shares_rows = vertex.first_missing < vertex.held.n
    for i in range(vertex.n_children):
        child = &vertex.children[i]
        as_tree += child.estimate
        shares_rows |= child.shares_rows
        if reaches(child.weight, largest.weight):
            largest = child
    # Raising a leaf is the same as becoming one.
    if bench.rules.raises and largest.n_children:
        estimate_raised(bench, vertex, largest, &raised)

    if reaches(as_tree + PRUNING_SLACK, as_leaf) and reaches(raised + PRUNING_SLACK, as_leaf):
        make_leaf(vertex)
    elif reaches(as_tree + PRUNING_SLACK, raised):
        raise_child(vertex, largest)
        return True
    else:
        vertex.estimate, vertex.shares_rows = as_tree, shares_rows
    return False


cdef int close_vertex(Bench* bench, Vertex* vertex) except -1 nogil:
    """Collapse and prune a vertex whose children are closed. Return whether it must be opened again."""
    if vertex.is_new:
        collapse(vertex)
        vertex.is_new = False
    if bench.rules.prunes and prune(bench, vertex):
        return True
    drop_rows(vertex)
    return False


cdef int finish_subtree(Bench* bench, Vertex* top) except -1 nogil:
    cdef Vertex* vertex = top
    while True:
        while open_vertex(bench, vertex):
            vertex = vertex.children
        while not close_vertex(bench, vertex):
            if vertex == top:
                return 0
            if not is_last_child(vertex):
                vertex += 1
                break
            vertex = vertex.parent

"""Send a vertex's rows to its children. One that misses the value goes to them all, with a share of its weight."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree._kernels.common.buffers cimport allocate, reserve
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.pulse cimport poll
from fasttree._kernels.common.structs cimport PREFETCH_ROWS, Group, code_t, narrow_codes, row_t
from fasttree._kernels.c45.vertices cimport Rules, exceeds, feature_of, tolerance
from fasttree._kernels.counting.tally cimport end_of_class


cdef enum:
    # What dividing one row costs, in the units of `poll`.
    POLLED_CELLS = 4


cdef int allocate_rows(Rows* rows, int64_t capacity, bint is_weighted) except -1 nogil:
    """Make an empty list that owns its memory."""
    cdef int64_t n_weights = capacity if is_weighted else 0
    cdef double* block = <double*>allocate(n_weights * sizeof(double) + capacity * sizeof(row_t))
    rows[0] = Rows(<row_t*>(block + n_weights), NULL, 0, block)
    if is_weighted:
        rows.weights = block
    return 0


cdef void add_rows(Rows* rows, const Rows* source, int64_t start, int64_t stop, double share) noexcept nogil:
    cdef int64_t i
    memcpy(rows.rows + rows.n, source.rows + start, (stop - start) * sizeof(row_t))
    if rows.weights != NULL:
        for i in range(stop - start):
            rows.weights[rows.n + i] = share if source.weights == NULL else source.weights[start + i] * share
    rows.n += stop - start


cdef void add_class_weights(const Job* job, const Rows* rows, double* class_weights) noexcept nogil:
    cdef int64_t i
    for i in range(rows.n):
        class_weights[job.labels[rows.rows[i]]] += 1 if rows.weights == NULL else rows.weights[i]


cdef void weigh_classes(const Job* job, Vertex* vertex) noexcept nogil:
    cdef const Rows* held = &vertex.held
    cdef int64_t i, stop, start = 0
    cdef double weight
    memset(vertex.class_weights, 0, job.n_classes * sizeof(double))
    if not vertex.is_new:
        add_class_weights(job, held, vertex.class_weights)
        return
    while start < held.n:  # The rows are in order of class, so a few reads tell every label.
        stop = end_of_class(job.labels, held.rows, start, held.n)
        weight = stop - start if held.weights == NULL else 0
        for i in range(start, start if held.weights == NULL else stop):
            weight += held.weights[i]
        vertex.class_weights[job.labels[held.rows[start]]], start = weight, stop


cdef inline void find_branches(
    const code_t* codes, int64_t row_bytes, const Rules* rules, const Vertex* vertex, uint32_t* branches
) noexcept nogil:
    cdef const Group* group = &rules.job.groups[vertex.test.group]
    cdef const uint32_t* branch_of = rules.branch_of + rules.first_codes[feature_of(rules.job, &vertex.test)]
    cdef const row_t* rows = vertex.held.rows
    cdef uint32_t code, last_left = vertex.test.code, missing = group.n_bins[vertex.test.lane]
    cdef bint is_categorical = group.is_categorical
    cdef int64_t i, n = vertex.held.n
    for i in range(n):
        prefetch(<const char*>codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        code = (<const code_t*>(<const char*>codes + rows[i] * row_bytes))[0]
        branches[i] = branch_of[code] if is_categorical else (code > last_left) + (code == missing)


cdef int sort_by_branch(Bench* bench, Vertex* vertex, const uint32_t* branches) except -1 nogil:
    """A stable sort in place, which tells each child its stretch."""
    cdef int64_t i, count, position = 0, n = vertex.held.n, n_children = vertex.n_children
    cdef int64_t* cursors = <int64_t*>reserve(&bench.cursors, (n_children + 1) * sizeof(int64_t))
    cdef row_t* rows = <row_t*>reserve(&bench.spare_rows, n * sizeof(row_t))
    cdef double* weights = NULL
    memset(cursors, 0, (n_children + 1) * sizeof(int64_t))
    for i in range(n):
        cursors[branches[i]] += 1
    for i in range(n_children):
        count = cursors[i]
        vertex.children[i].start = cursors[i] = position
        position += count
        vertex.children[i].stop = position
    vertex.first_missing = cursors[n_children] = position

    memcpy(rows, vertex.held.rows, n * sizeof(row_t))
    if vertex.held.weights != NULL:
        weights = <double*>reserve(&bench.spare_weights, n * sizeof(double))
        memcpy(weights, vertex.held.weights, n * sizeof(double))
    for i in range(n):
        position = cursors[branches[i]]
        cursors[branches[i]] = position + 1
        vertex.held.rows[position] = rows[i]
        if weights != NULL:
            vertex.held.weights[position] = weights[i]
    return 0


cdef int sort_in_two(Bench* bench, Vertex* vertex, const uint32_t* branches) except -1 nogil:
    """The same for two branches and no missing value. Its cursors stay in registers, which is far quicker."""
    cdef int64_t i, n_left = 0, n = vertex.held.n
    cdef row_t* rows = vertex.held.rows
    cdef row_t* right_rows = <row_t*>reserve(&bench.spare_rows, n * sizeof(row_t))
    cdef double* weights = vertex.held.weights
    cdef double* right_weights = <double*>reserve(&bench.spare_weights, 0 if weights == NULL else n * sizeof(double))
    for i in range(n):
        rows[n_left] = right_rows[i - n_left] = rows[i]
        if weights != NULL:
            weights[n_left] = right_weights[i - n_left] = weights[i]
        n_left += branches[i] == 0
    memcpy(rows + n_left, right_rows, (n - n_left) * sizeof(row_t))
    if weights != NULL:
        memcpy(weights + n_left, right_weights, (n - n_left) * sizeof(double))
    vertex.children[0].start, vertex.children[0].stop = 0, n_left
    vertex.children[1].start, vertex.children[1].stop, vertex.first_missing = n_left, n, n
    return 0


cdef inline bint has_two_branches(const Vertex* vertex, const uint32_t* branches) noexcept nogil:
    cdef uint32_t bits = 0
    cdef int64_t i
    if vertex.n_children != 2:
        return False
    for i in range(vertex.held.n):
        bits |= branches[i]
    return bits <= 1


cdef void set_shares(Vertex* vertex, bint joins_stored) noexcept nogil:
    cdef const double* weights = vertex.held.weights
    cdef double known = 0, weight
    cdef Vertex* child
    cdef int64_t branch, i
    for branch in range(vertex.n_children):
        child = &vertex.children[branch]
        weight = child.weight if joins_stored else 0
        if weights == NULL:
            weight += child.stop - child.start
        else:
            for i in range(child.start, child.stop):
                weight += weights[i]
        child.share = weight
        known += weight
    for branch in range(vertex.n_children):
        child = &vertex.children[branch]
        child.share = 1.0 / vertex.n_children if fabs(known) < tolerance() else child.share / known


cdef int divide_rows(Bench* bench, Vertex* vertex, bint joins_stored) except -1 nogil:
    """Ready the held rows for the children to take. With `joins_stored`, they come on top of what each weighs."""
    cdef const Group* group = &bench.space.job.groups[vertex.test.group]
    cdef uint32_t* branches = <uint32_t*>reserve(&bench.branches, vertex.held.n * sizeof(uint32_t))
    cdef int64_t row_bytes
    cdef const uint8_t* codes = narrow_codes(group, vertex.test.lane, &row_bytes)
    if group.is_wide:
        find_branches(<uint32_t*>group.codes + vertex.test.lane, group.row_bytes, bench.rules, vertex, branches)
    else:
        find_branches(<uint8_t*>codes, row_bytes, bench.rules, vertex, branches)
    if has_two_branches(vertex, branches):
        sort_in_two(bench, vertex, branches)
    else:
        sort_by_branch(bench, vertex, branches)
    if vertex.first_missing < vertex.held.n:
        set_shares(vertex, joins_stored)
    return poll(&bench.space.scratch, (vertex.held.n + vertex.n_children) * POLLED_CELLS)


cdef int take_rows(const Job* job, Vertex* child) except -1 nogil:
    """Give a child its rows. It copies them only if some are shared, and only now, to keep few copies alive."""
    cdef const Rows* source = &child.parent.held
    cdef int64_t stop, known = child.start, missing = child.parent.first_missing
    cdef const int32_t* labels = job.labels
    if missing == source.n or not exceeds(child.share, 0):
        child.held = Rows(source.rows + known, NULL, child.stop - known, NULL)
        if source.weights != NULL:
            child.held.weights = source.weights + known
        return 0

    allocate_rows(&child.held, child.stop - known + source.n - missing, True)
    while child.is_new and known < child.stop and missing < source.n:
        if labels[source.rows[known]] <= labels[source.rows[missing]]:
            stop = end_of_class(labels, source.rows, known, child.stop)
            add_rows(&child.held, source, known, stop, 1)
            known = stop
        else:
            stop = end_of_class(labels, source.rows, missing, source.n)
            add_rows(&child.held, source, missing, stop, child.share)
            missing = stop
    add_rows(&child.held, source, known, child.stop, 1)
    add_rows(&child.held, source, missing, source.n, child.share)
    return 0

# Send a node's rows to its children. One that misses the value goes to them all, with a share of its weight.

cdef int allocate_rows(Rows* rows, int64_t capacity, bint is_weighted) except -1 nogil:
    """Make an empty list that owns its memory."""
    cdef int64_t n_weights = capacity if is_weighted else 0
    cdef double* block = <double*>allocate(n_weights * sizeof(double) + capacity * sizeof(row_t))
    rows[0] = Rows(<row_t*>(block + n_weights), NULL, 0, block)
    if is_weighted:
        rows.weights = block
    return 0


cdef void append_rows(Rows* rows, const Rows* source, int64_t start, int64_t stop, double share) noexcept nogil:
    cdef int64_t i
    memcpy(rows.rows + rows.n, source.rows + start, (stop - start) * sizeof(row_t))
    if rows.weights != NULL:
        for i in range(stop - start):
            rows.weights[rows.n + i] = share if source.weights == NULL else source.weights[start + i] * share
    rows.n += stop - start


cdef inline double add_weights(const Rows* rows, int64_t start, int64_t stop, double total) noexcept nogil:
    cdef int64_t i
    if rows.weights == NULL:
        return total + (stop - start)
    for i in range(start, stop):
        total += rows.weights[i]
    return total


cdef void add_class_weights(const int32_t* labels, const LinkedNode* node, double* class_weights) noexcept nogil:
    cdef const Rows* held = &node.held
    cdef int64_t i, stop, start = 0
    while node.is_new and start < held.n:  # The rows are in order of class, so a few reads tell every label.
        stop = end_of_class(labels, held.rows, start, held.n)
        class_weights[labels[held.rows[start]]] += add_weights(held, start, stop, 0)
        start = stop
    for i in range(start, held.n):
        class_weights[labels[held.rows[i]]] += 1 if held.weights == NULL else held.weights[i]


cdef void set_shares(LinkedNode* node, bint joins_stored) noexcept nogil:
    cdef double known = 0
    cdef LinkedNode* child
    cdef int64_t branch
    for branch in range(node.n_children):
        child = &node.children[branch]
        child.share = add_weights(&node.held, child.base.start, child.base.stop, child.weight if joins_stored else 0)
        known += child.share
    for branch in range(node.n_children):
        child = &node.children[branch]
        child.share = 1.0 / node.n_children if fabs(known) < tolerance() else child.share / known


cdef int divide_held_rows(const C45Data* data, LinkedNode* node, bint joins_stored, Scratch scratch) except -1 nogil:
    """Ready the rows for the children to take. With `joins_stored`, they come on top of what each weighs."""
    cdef const Rule* rule = &node.base.split.rule
    cdef const uint32_t* branch_of = data.branch_of + data.first_codes[rule.feature] if isnan(rule.threshold) else NULL
    cdef int64_t* sizes = <int64_t*>take(&scratch, (node.n_children + 1) * sizeof(int64_t))
    cdef int64_t branch, start = 0
    partition_weighted(data.matrix, rule, branch_of, node.held.rows, node.held.weights, node.held.n, scratch, sizes)
    for branch in range(node.n_children):
        node.children[branch].base.start, node.children[branch].base.stop = start, start + sizes[branch]
        start += sizes[branch]
    node.first_missing = start
    if count_missing(node):
        set_shares(node, joins_stored)
    return 0


cdef int receive_rows(const int32_t* labels, LinkedNode* child) except -1 nogil:
    """Give a child its rows. It copies them only if some are shared, and only now, to keep few copies alive."""
    cdef const Rows* source = &child.parent.held
    cdef int64_t stop, known = child.base.start, missing = child.parent.first_missing
    if missing == source.n or not exceeds(child.share, 0):
        child.held = Rows(source.rows + known, NULL, count_known(child), NULL)
        if source.weights != NULL:
            child.held.weights = source.weights + known
        return 0

    allocate_rows(&child.held, count_known(child) + count_missing(child.parent), True)
    while child.is_new and known < child.base.stop and missing < source.n:
        if labels[source.rows[known]] <= labels[source.rows[missing]]:
            stop = end_of_class(labels, source.rows, known, child.base.stop)
            append_rows(&child.held, source, known, stop, 1)
            known = stop
        else:
            stop = end_of_class(labels, source.rows, missing, source.n)
            append_rows(&child.held, source, missing, stop, child.share)
            missing = stop
    append_rows(&child.held, source, known, child.base.stop, 1)
    append_rows(&child.held, source, missing, source.n, child.share)
    return 0

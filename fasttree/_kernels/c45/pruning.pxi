# Apply a PruningRule to one node. _pruning/c45.py states the rule, and gives all of its numbers.

cdef Outcome count_errors(const double* class_weights, int64_t n_classes) noexcept nogil:
    """The errors are the weight outside the first best class."""
    cdef double total = 0, record = 0
    cdef int64_t k, majority = 0
    for k in range(n_classes):
        total += class_weights[k]
        if exceeds(class_weights[k], record):
            majority, record = k, class_weights[k]
    return Outcome(total, total - class_weights[majority])


cdef Outcome judge_leaf(const C45Data* data, const double* class_weights, double* by_answer) noexcept nogil:
    """Its errors or, under costs, the regret of its cheapest answer. `by_answer` is room for each class's."""
    cdef int64_t k, answer, n_classes = data.targets.n_classes
    if data.regrets == NULL:
        return count_errors(class_weights, n_classes)
    cdef Outcome outcome = Outcome(0, INFINITY)
    memset(by_answer, 0, n_classes * sizeof(double))
    for k in range(n_classes):
        if class_weights[k] != 0:
            outcome.weight += class_weights[k] * data.stakes[k]
            for answer in range(n_classes):
                by_answer[answer] += class_weights[k] * data.regrets[k * n_classes + answer]
    for answer in range(n_classes):
        outcome.errors = min(outcome.errors, by_answer[answer])
    return outcome


cdef inline double normal_excess(const PruningRule* rule, double weight, double errors) noexcept nogil:
    """How far the upper confidence limit is above `errors`, of which there is at least one."""
    if errors + rule.continuity >= weight:
        return max(weight - errors, 0)
    cdef double rate = (errors + rule.continuity) / weight, pull = rule.z * rule.z / weight
    cdef double deviation = sqrt(rate * (1 - rate) / weight + pull / (4 * weight))
    return weight * (rate + pull / 2 + rule.z * deviation) / (1 + pull) - errors


cdef double estimate_leaf(const PruningRule* rule, Outcome leaf) noexcept nogil:
    cdef double weight = leaf.weight, errors = leaf.errors
    if fabs(weight) < tolerance():
        return 0
    if errors >= 1:
        return errors + normal_excess(rule, weight, errors)
    cdef double at_none = weight * (1 - pow(rule.confidence, 1 / weight))
    return errors + at_none + (errors * (normal_excess(rule, weight, 1) - at_none) if errors else 0)


cdef inline double estimate_arrivals(
    const C45Data* data, const LinkedNode* leaf, bint joins_stored, double* class_weights, double* by_answer
) noexcept nogil:
    cdef int64_t k
    for k in range(data.targets.n_classes):
        class_weights[k] = leaf.class_weights[k] if joins_stored else 0
    add_class_weights(data.targets.labels, leaf, class_weights)
    return estimate_leaf(&data.pruning, judge_leaf(data, class_weights, by_answer))


cdef int estimate_raised(
    const C45Data* data, LinkedNode* node, LinkedNode* largest, Scratch scratch, double* estimate
) except -1 nogil:
    """The estimate for the largest child's subtree, if it had all of the node's rows."""
    cdef double* class_weights = <double*>take(&scratch, data.targets.n_classes * sizeof(double))
    cdef double* by_answer = <double*>take(&scratch, data.targets.n_classes * sizeof(double))
    # If none of its own rows was shared, they would end where they are now, and only the others need sending.
    cdef bint joins_stored = count_missing(node) == 0 and not largest.shares_rows
    cdef int64_t n_left_out = count_known(largest) if joins_stored else 0
    cdef LinkedNode* at = largest
    allocate_rows(&at.held, node.held.n - n_left_out, node.held.weights != NULL)
    append_rows(&at.held, &node.held, 0, largest.base.start, 1)
    append_rows(&at.held, &node.held, largest.base.start + n_left_out, node.held.n, 1)

    estimate[0] = 0
    while True:
        if at.held.n == 0:
            estimate[0] += at.estimate if joins_stored else 0
        elif at.n_children == 0:
            estimate[0] += estimate_arrivals(data, at, joins_stored, class_weights, by_answer)
            poll(scratch, at.held.n + data.targets.n_classes)
        else:
            divide_held_rows(data, at, joins_stored, scratch)
            at = at.children
            receive_rows(data.targets.labels, at)
            continue
        drop_rows(at)
        while at != largest and is_last_child(at):
            at = at.parent
            drop_rows(at)
        if at == largest:
            return 0
        at += 1
        receive_rows(data.targets.labels, at)


cdef void collapse(const PruningRule* rule, LinkedNode* node) noexcept nogil:
    cdef int64_t i
    node.grown_errors = 0 if node.n_children else node.as_leaf.errors
    for i in range(node.n_children):
        node.grown_errors += node.children[i].grown_errors
    if node.n_children and node.grown_errors >= node.as_leaf.errors - rule.collapse_slack:
        make_leaf(node)


cdef int prune(const C45Data* data, LinkedNode* node, Scratch scratch) except -1 nogil:
    """Return whether a child was raised."""
    cdef const PruningRule* rule = &data.pruning
    cdef double as_leaf = estimate_leaf(rule, node.as_leaf), as_tree = 0, raised = INFINITY
    cdef LinkedNode* largest = node.children
    cdef LinkedNode* child
    cdef int64_t i
    node.estimate, node.shares_rows = as_leaf, False
    if node.n_children == 0:
        return False
    cdef bint shares_rows = count_missing(node) > 0
    for i in range(node.n_children):
        child = &node.children[i]
        as_tree += child.estimate
        shares_rows |= child.shares_rows
        if reaches(child.weight, largest.weight):
            largest = child
    # Raising a leaf is the same as becoming one.
    if rule.raises and largest.n_children:
        estimate_raised(data, node, largest, scratch, &raised)

    if reaches(as_tree + rule.pruning_slack, as_leaf) and reaches(raised + rule.pruning_slack, as_leaf):
        make_leaf(node)
    elif reaches(as_tree + rule.pruning_slack, raised):
        raise_child(node, largest)
        return True
    else:
        node.estimate, node.shares_rows = as_tree, shares_rows
    return False

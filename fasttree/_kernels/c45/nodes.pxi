# The tree while it is built. Raising moves whole subtrees, so it is linked, and is logged only at the end.

cdef struct Rows:
    # In order of class while the node is new, as the search needs. Dividing them puts them in order of branch.
    row_t* rows
    double* weights  # By position. NULL if all are 1.
    int64_t n
    void* block  # Owned. NULL if they are a stretch of the parent's.


cdef struct Outcome:
    # Of a leaf, as pruning counts them.
    double weight
    double errors


cdef struct LinkedNode:
    Node base  # Its start and stop are among the parent's divided rows.
    LinkedNode* parent
    LinkedNode* children  # Owned. The block also holds their class_weights and constant_lanes.
    int64_t n_children
    bint is_new  # Its subtree is being grown. Otherwise it has its splits, and only its rows are new.
    uint8_t* constant_lanes

    int64_t n_rows
    double* class_weights
    double weight
    Outcome as_leaf
    double grown_errors  # Over the leaves below it before any were collapsed or pruned.
    double estimate  # The estimated errors of the leaves now below it.
    bint shares_rows  # A split in its subtree met a missing value.

    # These serve the walk that is passing through.
    Rows held
    int64_t first_missing  # Among `held`, once divided.
    double share  # Of the parent's rows that miss the value.


cdef LinkedNode* new_nodes(const C45Data* data, LinkedNode* parent, int64_t n) except NULL nogil:
    """Leaves without rows, in one block."""
    cdef int64_t i, n_classes = data.targets.n_classes, n_groups = data.matrix.n_groups
    cdef size_t size = n * (sizeof(LinkedNode) + n_classes * sizeof(double) + n_groups)
    cdef LinkedNode* nodes = <LinkedNode*>memset(allocate(size), 0, size)
    cdef double* class_weights = <double*>(nodes + n)
    for i in range(n):
        nodes[i].parent, nodes[i].is_new, nodes[i].class_weights = parent, True, class_weights + i * n_classes
        nodes[i].constant_lanes = <uint8_t*>(class_weights + n * n_classes) + i * n_groups
        if parent != NULL:
            memcpy(nodes[i].constant_lanes, parent.constant_lanes, n_groups)
    return nodes


cdef inline bint is_last_child(const LinkedNode* node) noexcept nogil:
    return node == node.parent.children + node.parent.n_children - 1


cdef inline int64_t count_known(const LinkedNode* child) noexcept nogil:
    """Its rows that have the value that its parent splits on."""
    return child.base.stop - child.base.start


cdef inline int64_t count_missing(const LinkedNode* node) noexcept nogil:
    return node.held.n - node.first_missing


cdef void drop_rows(LinkedNode* node) noexcept nogil:
    free(node.held.block)
    free(node.base.histogram.cells)
    node.held, node.base.histogram.cells = Rows(NULL, NULL, 0, NULL), NULL


cdef void make_leaf(LinkedNode* top) noexcept nogil:
    """Free all that is below, from the last child to the first."""
    cdef LinkedNode* node = top
    while True:
        if node.n_children:
            node.n_children -= 1
            node = node.children + node.n_children
            continue
        free(node.children)
        node.children = NULL
        if node == top:
            return
        drop_rows(node)
        node = node.parent


cdef void raise_child(LinkedNode* node, LinkedNode* child) noexcept nogil:
    """Give the node its child's split and children, in place of its own."""
    cdef LinkedNode* children = child.children
    cdef int64_t i, n_children = child.n_children
    node.base.split, child.children, child.n_children = child.base.split, NULL, 0
    make_leaf(node)
    node.children, node.n_children = children, n_children
    for i in range(n_children):
        children[i].parent = node


cdef int log_linked_node(Records* records, LinkedNode* node, int64_t n_classes, Scratch scratch) except -1 nogil:
    """Its values are its class weights. A categorical split has a branch for each declared category."""
    cdef Summary summary = Summary(0, 0, <Share*>take(&scratch, n_classes * sizeof(Share)), 0, False, 0, 0, 0)
    cdef Rule* rule = &node.base.split.rule
    cdef int32_t k
    for k in range(n_classes):
        summary.shares[summary.n_shares] = Share(k, node.class_weights[k])
        summary.n_shares += node.class_weights[k] != 0
    log_node(records, 0, &node.base, &summary, node.n_rows)
    if node.n_children == 0:
        return 0
    for k in range(node.n_children):
        node.children[k].base.parent, node.children[k].base.branch = node.base.record, k
    if isnan(rule.threshold):
        rule.segments, rule.n_listed = <Segment*>allocate(node.n_children * sizeof(Segment)), node.n_children
        for k in range(node.n_children):
            rule.segments[k] = Segment(NAN, k, k)
    try:
        return log_split(records, &node.base)
    finally:
        release_rule(rule)


cdef int log_tree(Records* records, LinkedNode* root, int64_t n_classes, Scratch scratch) except -1 nogil:
    cdef LinkedNode* node = root
    root.base.parent = -1
    while True:
        log_linked_node(records, node, n_classes, scratch)
        if node.n_children:
            node = node.children
            continue
        while node != root and is_last_child(node):
            node = node.parent
        if node == root:
            return 0
        node += 1

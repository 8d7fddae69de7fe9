# The statistics of a node that is a mask of a block's rows, and the gains of splits that are masks too.
#
# Counts are counts of bits. Real sums take a look-up for each byte of a mask, in a table of all that byte's sums.

cdef enum:
    MASK_BYTES = 8
    SUM_TABLE = MASK_BYTES * 256


cdef struct BlockTargets:
    const Targets* targets
    const LeafParams* params
    const row_t* rows
    mask_t distinct
    MaskKind kind
    int64_t n_classes  # Those that the block has.
    mask_t class_rows[MASK_ROWS]
    int32_t labels[MASK_ROWS]
    double inverses[MASK_ROWS + 1]  # Of a child's rows, or NaN if it may not have so few.
    double* table
    mask_t tabled_rows  # Those that are in the table, in the scale of their node.
    int64_t min_rows
    # Under SQUARES_OF_VALUES: each row's target, and the rows whose targets are no higher.
    double values[MASK_ROWS]
    mask_t not_above[MASK_ROWS]


cdef struct MaskStats:
    const BlockTargets* block
    mask_t rows
    int64_t n_rows
    int64_t n_distinct_rows
    uint8_t positions[MASK_ROWS]  # Of its distinct rows.
    int64_t n_classes  # Those that the node has.
    mask_t class_rows[MASK_ROWS]
    Share shares[MASK_ROWS]
    double total  # Of the scaled targets.
    double unsplit  # The squares of that, or of the classes' counts, over the rows.
    Summary summary
    bint is_filled  # Otherwise `stats` has only its scale, impurity, weight, gain_unit, tie and unbeatable.
    NodeStats stats
    row_t listed[MASK_ROWS]


cdef double INVERSES[MASK_ROWS + 1]
cdef int count
for count in range(1, MASK_ROWS + 1):
    INVERSES[count] = 1.0 / count


cdef int open_block_targets(
    const Targets* targets, const LeafParams* params, const row_t* rows, int64_t n, mask_t distinct, Scratch* scratch,
    BlockTargets* block
) except -1 nogil:
    cdef int64_t i, k = 0, start = 0
    block.targets, block.params, block.rows, block.distinct = targets, params, rows, distinct
    block.kind, block.tabled_rows = choose_mask_kind(targets), 0
    block.table = <double*>take(scratch, SUM_TABLE * sizeof(double))
    while targets.n_classes and start < n:
        i = end_of_class(targets.labels, rows, start, n)
        block.labels[k], block.class_rows[k] = targets.labels[rows[start]], rows_below(i - start) << start
        k, start = k + 1, i
    block.n_classes, block.min_rows = k, max(params.min_rows, <int64_t>ceil(min(params.min_weight, n)))
    memcpy(block.inverses, INVERSES, sizeof(INVERSES))
    for i in range(min(block.min_rows, n + 1)):
        block.inverses[i] = NAN
    if block.kind == SQUARES_OF_VALUES:
        for i in range(MASK_ROWS):
            block.values[i] = targets.values[rows[min(i, n - 1)]]
        for i in range(n):
            block.not_above[i] = values_at_most(block.values, block.values[i])
    return 0


cdef void fill_table(BlockTargets* block, mask_t rows, const Scale* scale) noexcept nogil:
    """Sums are exact, as the values are quantised."""
    cdef double* table = block.table
    cdef double by_position[MASK_ROWS]
    cdef double halves[2][16]
    cdef int64_t byte, half, bit, i
    block.tabled_rows = rows
    for i in range(MASK_ROWS):
        by_position[i] = quantised((block.values[i] - scale.centres[0]) * scale.target) if rows >> i & 1 else 0
    for byte in range(MASK_BYTES):
        table[256 * byte] = 0
        if not rows >> 8 * byte & 0xFF:
            continue
        for half in range(2):
            halves[half][0] = 0
            for bit in range(4):
                for i in range(1 << bit):
                    halves[half][(1 << bit) + i] = halves[half][i] + by_position[8 * byte + 4 * half + bit]
        for half in range(16):
            for i in range(16):
                table[256 * byte + 16 * half + i] = halves[1][half] + halves[0][i]


cdef inline double sum_of(const double* table, mask_t rows) noexcept nogil:
    cdef double total = table[rows & 0xFF]
    cdef int byte
    for byte in range(1, MASK_BYTES):
        total += table[256 * byte + (rows >> 8 * byte & 0xFF)]
    return total


cdef int gather_masked(MaskStats* node, const Scale* scale, Scratch* scratch) except -1 nogil:
    """Summarise the node as any other is."""
    cdef const BlockTargets* block = node.block
    cdef mask_t rest = node.rows
    cdef int64_t i
    for i in range(node.n_rows):
        node.listed[i] = block.rows[first_row(rest)]
        rest &= rest - 1
    gather_channels(block.targets, node.listed, node.n_rows, scale, False, scratch, &node.stats)
    return summarise(block.targets, &node.stats, scratch, &node.summary)


cdef inline void summarise_counts(MaskStats* node) noexcept nogil:
    cdef const Criterion* criterion = node.block.targets.criterion
    cdef double share, weight = node.n_rows, impurity = 0
    cdef int64_t k
    node.shares[0].value = 1
    for k in range(node.n_classes if node.n_classes > 1 else 0):
        share = node.shares[k].value = count_rows(node.class_rows[k]) / weight
        impurity += share * (1 - share) if node.block.kind == GINI_OF_COUNTS else criterion.class_impurity(share)
    node.summary = Summary(weight, impurity, &node.shares[0], node.n_classes, node.n_classes == 1, 0, 0, 0)


cdef inline bint summarise_squares(MaskStats* node, const Scale* scale) noexcept nogil:
    """As summarise does, to the bit. Return whether the parent's scale will do, without which it is of no use."""
    cdef const double* values = &node.block.values[0]
    cdef double first = values[first_row(node.rows)], lowest = first, highest = first, offset = 0, total = 0
    cdef double value, mean = first + 0.0, cost = 0, spread = 0, weight = node.n_rows, unit = scale.target
    cdef mask_t rest = node.rows if node.n_distinct_rows > 1 else 0
    while rest:
        value, rest = values[first_row(rest)], rest & (rest - 1)
        offset, total = offset + (value - first), total + value
        lowest, highest = min(lowest, value), max(highest, value)
    if lowest < highest:
        mean, rest = settle_mean(first, offset, total, weight, lowest, highest), node.rows
        while rest:
            value, rest = fabs(values[first_row(rest)] - mean) * unit, rest & (rest - 1)
            cost, spread = cost + value * value, spread + value
        if needs_new_scale(spread):
            return False
        node.stats.impurity, node.stats.gain_unit = cost, 1 / unit / unit
        cost = cost / weight / unit / unit
    node.shares[0] = Share(0, mean)
    node.summary = Summary(weight, cost, &node.shares[0], 1, lowest == highest, 0, 0, 0)
    return True


cdef inline int summarise_mask(
    BlockTargets* block, mask_t rows, const Scale* scale, Scratch* scratch, MaskStats* node
) except -1 nogil:
    """Fill node.summary. `scale` is the parent's."""
    cdef int64_t k, n = 0
    node.block, node.rows, node.is_filled = block, rows, False
    node.n_rows, node.n_distinct_rows = count_rows(rows), count_rows(rows & block.distinct)
    for k in range(block.n_classes):
        node.class_rows[n], node.shares[n].label = block.class_rows[k] & rows, block.labels[k]
        n += (block.class_rows[k] & rows) != 0
    node.n_classes, node.stats.scale = n, scale[0]
    if block.kind != SQUARES_OF_VALUES:
        summarise_counts(node)
    elif not summarise_squares(node, scale):
        gather_masked(node, scale, scratch)
        block.tabled_rows = 0
    return 0


cdef inline void prepare_counts(MaskStats* node) noexcept nogil:
    cdef NodeStats* stats = &node.stats
    cdef double magnitude, weight = node.n_rows
    cdef int64_t k, count, squares = 0
    for k in range(node.n_classes):
        count = count_rows(node.class_rows[k])
        squares += count * count
    node.unsplit, stats.weight, stats.gain_unit = squares * INVERSES[node.n_rows], weight, 1
    magnitude = stats.impurity = node.summary.impurity * weight
    if node.block.kind == ENTROPY_OF_COUNTS:
        magnitude = X_LOG2_X[node.n_rows] + weight * (1 + X_LOG2_X[node.n_classes] / node.n_classes)
    stats.tie = magnitude * tie_share(True)
    stats.unbeatable = stats.impurity / 2 if node.n_rows == 2 else stats.impurity - stats.tie / 2


cdef inline void prepare_squares(BlockTargets* block, MaskStats* node) noexcept nogil:
    cdef NodeStats* stats = &node.stats
    cdef double gain, ideal = 0
    cdef int64_t i
    if node.rows & ~block.tabled_rows:
        fill_table(block, node.rows, &stats.scale)
    node.total, stats.weight = sum_of(block.table, node.rows), node.n_rows
    node.unsplit, stats.tie = node.total * node.total * INVERSES[node.n_rows], stats.impurity * tie_share(False)
    stats.unbeatable = stats.impurity / 2 if node.n_rows == 2 else INFINITY
    if 2 < node.n_rows <= MAX_IDEAL_ROWS:
        for i in range(node.n_distinct_rows):
            gain = squares_gain(node, block.not_above[node.positions[i]] & node.rows, INVERSES)
            ideal = max(ideal, gain)
        stats.unbeatable = ideal * INVERSES[node.n_rows] - stats.tie / 2


cdef inline void prepare_mask(BlockTargets* block, MaskStats* node) noexcept nogil:
    """Make a summarised node that is not pure ready for a search."""
    list_rows_of(node.rows & block.distinct, node.positions)
    if block.kind == SQUARES_OF_VALUES:
        prepare_squares(block, node)
    else:
        prepare_counts(node)


cdef int fill_stats(MaskStats* node, Scratch* scratch) except -1 nogil:
    """All of node.stats, which only a search of subsets needs."""
    cdef Scale scale = node.stats.scale
    if not node.is_filled:
        gather_masked(node, &scale, scratch)
        prepare_search(node.block.targets, node.block.params, -INFINITY, INFINITY, scratch, &node.stats)
        node.is_filled = True
    return 0


cdef inline void add_up_mask(const MaskStats* node, mask_t rows, double* sums) noexcept nogil:
    """Each channel's sum over some of the node's rows."""
    cdef int64_t k
    for k in range(node.n_classes):
        sums[k] = count_rows(rows & node.class_rows[k])
    if not node.n_classes:
        sums[0], sums[1] = count_rows(rows), sum_of(node.block.table, rows)


cdef inline double two_class_gain(const MaskStats* node, mask_t left) noexcept nogil:
    cdef int64_t n_left = count_rows(left), n_first = count_rows(node.class_rows[0])
    cdef int64_t difference = count_rows(left & node.class_rows[0]) * node.n_rows - n_first * n_left
    return difference * difference * node.block.inverses[n_left] * node.block.inverses[node.n_rows - n_left]


cdef inline double gini_gain(const MaskStats* node, mask_t left) noexcept nogil:
    cdef int64_t k, difference, total = 0, n_left = count_rows(left)
    for k in range(node.n_classes):
        difference = count_rows(left & node.class_rows[k]) * node.n_rows - count_rows(node.class_rows[k]) * n_left
        total += difference * difference
    return total * node.block.inverses[n_left] * node.block.inverses[node.n_rows - n_left]


cdef inline double entropy_gain(const MaskStats* node, mask_t left) noexcept nogil:
    cdef int64_t k, n_left = count_rows(left), n_right = node.n_rows - n_left
    cdef double total = node.stats.impurity - (X_LOG2_X[n_left] + X_LOG2_X[n_right])
    for k in range(node.n_classes):
        total += X_LOG2_X[count_rows(left & node.class_rows[k])] + X_LOG2_X[count_rows(~left & node.class_rows[k])]
    return max(total, 0.0) + 0 * node.block.inverses[min(n_left, n_right)]


cdef inline double squares_gain(const MaskStats* node, mask_t left, const double* inverses) noexcept nogil:
    cdef int64_t n_left = count_rows(left), n_right = node.n_rows - n_left
    cdef double total = sum_of(node.block.table, left)
    cdef double difference = total * n_right - (node.total - total) * n_left
    return difference * difference * inverses[n_left] * inverses[n_right]


cdef inline double score_masks(const MaskStats* node, const mask_t* lefts, int64_t n, double* scores) noexcept nogil:
    """Return the highest, or -1. An illegal split scores NaN."""
    cdef MaskKind kind = node.block.kind
    cdef double score, unit = INVERSES[node.n_rows], top = -1
    cdef int64_t i
    for i in range(n):
        if kind == GINI_OF_COUNTS:
            score = (2 * two_class_gain(node, lefts[i]) if node.n_classes == 2 else gini_gain(node, lefts[i])) * unit
        elif kind == SQUARES_OF_VALUES:
            score = squares_gain(node, lefts[i], node.block.inverses) * unit
        else:
            score = entropy_gain(node, lefts[i])
        scores[i], top = score, score if score > top else top
    return top


cdef inline double bound_masks(const MaskStats* node, const mask_t* parts, int64_t n) noexcept nogil:
    """No split that keeps each part whole scores more, but for rounding."""
    cdef double terms, total = 0
    cdef int64_t i, k, count, squares
    if node.block.kind == GINI_OF_COUNTS:
        for i in range(n):
            squares = 0
            for k in range(node.n_classes):
                count = count_rows(parts[i] & node.class_rows[k])
                squares += count * count
            total += squares * INVERSES[count_rows(parts[i])]
        return total - node.unsplit
    if node.block.kind == SQUARES_OF_VALUES:
        for i in range(n):
            terms = sum_of(node.block.table, parts[i])
            total += terms * terms * INVERSES[count_rows(parts[i])]
        return total - node.unsplit
    return node.stats.impurity

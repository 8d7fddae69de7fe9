# Path-dependent SHAP values, for a block of rows in one walk of the tree.
#
# Let each column be known with probability t. A row follows its own branch where the column is known, and otherwise
# all branches by their weights. A column's SHAP value is the integral, over t from 0 to 1, of the change in the
# expected answer that knowing it makes. That is a polynomial in t, so a few points give it exactly.
#
# At a split, let w be the share of the weight that earlier tests of its column let through, and let the row have
# passed them all. Then with f = w (1 - t) + t, the column is known with probability t / f, and
#     P(left) = share + lean * t / f,  where lean = (1 if the row goes left, else 0) - share
#     credit = P(reaching the split) * (left expectation - right expectation) * lean * w / f²
# A row that failed an earlier test can be here only with the column unknown, and has a lean of 0. So has one that is
# blended. Every product is of probabilities, so nothing overflows at any depth, and what underflows is negligible.

cdef uint64_t ROW_BITS[SHAP_ROWS]
ROW_BITS[:] = [1 << bit for bit in range(<object>SHAP_ROWS)]
cdef double FOUR_BITS[16][4]
FOUR_BITS[:] = [[bits >> bit & 1 for bit in range(4)] for bits in range(16)]


cdef inline void send_rows(const ShapWalk* walk, const ShapSplit* split, uint64_t rows, uint64_t* sides) noexcept nogil:
    cdef const double* cells = walk.cells + split.slot * <int64_t>SHAP_ROWS
    cdef double threshold = split.threshold
    cdef uint64_t left = 0
    cdef int64_t i
    if split.blends:  # The branch for missing values is the one after the real ones.
        rows = rows_before_branch(
            walk.packed, split.position, choose_branch(walk.packed, split.position, NAN), cells, rows
        )
    if isnan(threshold):
        left = rows_before_branch(walk.packed, split.position, split.middle, cells, rows)
    elif split.missing_left:
        for i in range(walk.n_vectors * LANES):
            left |= ROW_BITS[i] & -<uint64_t>(cells[i] > threshold)
        left = ~left
    else:
        for i in range(walk.n_vectors * LANES):
            left |= ROW_BITS[i] & -<uint64_t>(cells[i] <= threshold)
    sides[0], sides[1] = rows & left, rows & ~left


cdef inline void enter_split(const ShapWalk* walk, ShapFrame* frame, const ShapSplit* split) noexcept nogil:
    cdef PathState before = walk.states[split.slot]
    cdef double t, inverse, share = split.share
    cdef uint64_t left, either
    cdef int64_t i, lane
    frame.split, frame.before, frame.side = split, before, 0
    send_rows(walk, split, before.rows, frame.sides)
    left, either = frame.sides[0], frame.sides[0] | frame.sides[1]
    for i in range(walk.n_vectors * LANES // 4):
        for lane in range(4):
            frame.lean[4 * i + lane] = FOUR_BITS[left & 15][lane] - share * FOUR_BITS[either & 15][lane]
        left, either = left >> 4, either >> 4
    for i in range(walk.n_points):
        t = walk.points[i]
        inverse = 1 / (before.share * (1 - t) + t)
        frame.known[i], frame.leverage[i] = t * inverse, walk.weights[i] * before.share * inverse * inverse


cdef inline void pass_reach(const ShapWalk* walk, ShapFrame* frame, double share, double sign) noexcept nogil:
    """The next frame's, on the side that has this share. A lean to the left has the sign 1."""
    cdef const doubles* reach = <doubles*>frame.reach
    cdef doubles* below = <doubles*>frame[1].reach
    cdef doubles lean
    cdef int64_t i, point, n_points = walk.n_points
    for i in range(walk.n_vectors):
        lean = mul_doubles((<doubles*>frame.lean)[i], all_doubles(sign))
        for point in range(n_points):
            below[point] = mul_doubles(
                reach[point], add_doubles(all_doubles(share), mul_doubles(lean, all_doubles(frame.known[point])))
            )
        reach, below = reach + n_points, below + n_points


cdef inline void leave_split(
    const ShapWalk* walk, const ShapFrame* frame, const doubles* lefts, const doubles* rights, doubles* expected
) noexcept nogil:
    """Credit the column, and write the split's own expectation. That of a side which is a leaf is NULL."""
    cdef const ShapSplit* split = frame.split
    cdef const doubles* reach = <doubles*>frame.reach
    cdef doubles* credits = <doubles*>(walk.credits + split.slot * <int64_t>SHAP_ROWS)
    cdef doubles left = all_doubles(split.values[0]), right = all_doubles(split.values[1])
    cdef doubles lean, gap, total, share = all_doubles(split.share)
    cdef int64_t i, point, at = 0, n_points = walk.n_points
    for i in range(walk.n_vectors):
        lean, total = (<doubles*>frame.lean)[i], all_doubles(0)
        for point in range(n_points):
            if lefts != NULL:
                left = lefts[at]
            if rights != NULL:
                right = rights[at]
            gap = sub_doubles(left, right)
            total = add_doubles(total, mul_doubles(mul_doubles(reach[at], gap), all_doubles(frame.leverage[point])))
            expected[at] = add_doubles(
                right, mul_doubles(gap, add_doubles(share, mul_doubles(lean, all_doubles(frame.known[point]))))
            )
            at += 1
        credits[i] = add_doubles(credits[i], mul_doubles(total, lean))


cdef void walk_for_shap(const ShapWalk* shared, const ShapSplit* root) noexcept nogil:
    """The splits lie in preorder from `root` backwards. The first frame's reach must be ones."""
    cdef ShapWalk own = shared[0]  # No store can change a copy, so it stays in registers.
    cdef const ShapWalk* walk = &own
    cdef ShapFrame* frame = walk.frames
    cdef const ShapSplit* split
    cdef const ShapSplit* latest = root
    cdef doubles* right = <doubles*>walk.right
    cdef double share
    cdef int64_t side
    while True:
        enter_split(walk, frame, latest)
        while True:
            split = frame.split
            side = frame.side if frame.side else split.is_leaf[0]
            if side < 2 and not split.is_leaf[side]:
                break
            walk.states[split.slot] = frame.before
            leave_split(
                walk,
                frame,
                NULL if split.is_leaf[0] else <doubles*>frame.left,
                NULL if split.is_leaf[1] else right,
                <doubles*>(frame - 1).left if split != root and (frame - 1).side == 1 else right,
            )
            if split == root:
                return
            frame -= 1
        share = 1 - split.share if side else split.share
        walk.states[split.slot] = PathState(frame.sides[side], frame.before.share * share)
        pass_reach(walk, frame, share, -1 if side else 1)
        frame.side = side + 1
        frame, latest = frame + 1, latest - 1

"""Gini, entropy and squared-error gains of a two-way split, from one sum per layer."""

from libc.math cimport log2

from fasttree._kernels.structs cimport COUNTS, ENTROPY, WEIGHTS, Layer


cdef enum:
    # Small nodes are most nodes, and their counts fit a table that stays in cache.
    TABLE_SIZE = 1024

cdef double TABLE[TABLE_SIZE]
TABLE[0] = 0
cdef int count
for count in range(1, TABLE_SIZE):
    TABLE[count] = count * log2(count)


cdef double x_log2_x(double x) noexcept nogil:
    if x < <double>TABLE_SIZE and x == <int>x:
        return TABLE[<int>x]
    return x * log2(x)


cdef double rows_in(const Tally* tally, const double* sums) noexcept nogil:
    return weight_in(tally, sums) if tally.kind == COUNTS else sums[0]


cdef double weight_in(const Tally* tally, const double* sums) noexcept nogil:
    cdef double weight = 0
    cdef int64_t k
    if tally.kind == COUNTS or tally.kind == WEIGHTS:
        for k in range(tally.first_scored, tally.n_layers):
            weight += sums[k]
        return weight
    return sums[0 if tally.weight_layer == NULL else tally.n_layers - 1]


cdef double split_gain(const Tally* tally, const double* left) noexcept nogil:
    """The fall in weighted impurity when `left` goes one way, or -1 if a child would be too small."""
    cdef double left_weight = weight_in(tally, left)
    cdef double right_weight = tally.weight - left_weight
    cdef double left_rows = left_weight if tally.kind == COUNTS else left[0]
    cdef const Layer* layers = tally.layers
    cdef double total = 0, difference
    cdef int64_t k

    if min(left_rows, tally.n_rows - left_rows) < tally.min_rows:
        return -1
    if min(left_weight, right_weight) < tally.min_weight:
        return -1
    if tally.criterion == ENTROPY:
        for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
            total += x_log2_x(left[k]) + x_log2_x(layers[k].total - left[k])
        return max(0.0, tally.impurity + (total - (x_log2_x(left_weight) + x_log2_x(right_weight))))

    # From the difference of the children's means, which unlike a difference of impurities cannot cancel.
    for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
        difference = left[k] * right_weight - (layers[k].total - left[k]) * left_weight
        total += difference * difference
    return total / (left_weight * right_weight * tally.weight)

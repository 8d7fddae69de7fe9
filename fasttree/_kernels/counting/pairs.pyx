"""Count many rows of a narrow group into pairs of a count and a real sum, and add those to the two planes.

A pair takes one load, one addition and one store, where the planes take two of each.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.structs cimport LANES, NARROW_CODES, PREFETCH_ROWS, plane, row_t


cdef extern from "counting/pairs.h" nogil:
    ctypedef struct Pair:
        pass
    Pair make_pair(double count, double total)
    Pair add_pairs(Pair a, Pair b)


cdef inline void add_rows(
    Pair* pairs, const Group* group, int n_lanes, const row_t* rows, const double* values, int64_t n
) noexcept nogil:
    cdef const uint8_t* codes = group.codes
    cdef int64_t i, lane, row_bytes = group.row_bytes
    cdef const uint8_t* row
    cdef Pair* bin
    cdef Pair step
    for i in range(n):
        prefetch(codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        row, step = codes + rows[i] * row_bytes, make_pair(1, values[i])
        for lane in range(n_lanes):
            bin = pairs + <int64_t>row[lane] * LANES
            bin[lane] = add_pairs(bin[lane], step)


cdef void count_by_pairs(
    const Tally* tally,
    const Group* group,
    const Planes* planes,
    const Layer* layer,
    int64_t start,
    int64_t stop,
    int sign,
) noexcept nogil:
    """Add some of a real layer's rows to its plane, and to that of the counts."""
    cdef Pair pairs[NARROW_CODES * LANES]
    cdef int32_t* counts = <int32_t*>plane(planes, tally.layers)
    cdef double* totals = <double*>plane(planes, layer)
    cdef int64_t i, n_cells = group.n_codes * LANES
    memset(pairs, 0, n_cells * sizeof(Pair))
    if group.n_lanes <= LANES // 2:
        add_rows(&pairs[0], group, LANES // 2, tally.rows + start, layer.values + start, stop - start)
    else:
        add_rows(&pairs[0], group, LANES, tally.rows + start, layer.values + start, stop - start)
    for i in range(n_cells):
        counts[i] += <int32_t>(sign * (<double*>pairs)[2 * i])
        totals[i] += sign * (<double*>pairs)[2 * i + 1]

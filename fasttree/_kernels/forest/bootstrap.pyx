"""Draw each tree's seed and rows. The streams are our own, so a seed means the same under any NumPy."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree._kernels.base.arrays cimport data_of, new_array
from fasttree._kernels.base.seeds cimport derive_seed

cnp.import_array()

# Keeps a tree's rows apart from the streams of its nodes, which start from the same seed.
cdef uint64_t ROW_STREAM = 0xB007ULL << 48


def seed_of_tree(uint64_t forest_seed, uint64_t number):
    """32 bits, so that it can be a tree's `random_state`."""
    return <uint32_t>derive_seed(forest_seed, number)


cdef inline int64_t count_up_to(const double* totals, int64_t length, double point) noexcept nogil:
    """The first row whose running total is above a point, which is below the last total."""
    cdef int64_t half, found = 0
    while length > 1:
        half = length >> 1
        found += half if totals[found + half - 1] <= point else 0
        length -= half
    return found


def draw_rows(uint64_t seed, int64_t n_draws, int64_t n_rows, running_weights, int64_t first=0):
    """Draws from number `first` on, with replacement: evenly, or by the weights whose running totals are given."""
    cdef const double* totals = NULL
    if running_weights is not None:
        totals, n_rows = <double*>data_of(running_weights, cnp.NPY_FLOAT64), len(running_weights)
    drawn = new_array(n_draws, cnp.NPY_INT32)
    cdef int32_t* rows = <int32_t*>cnp.PyArray_DATA(drawn)
    cdef uint64_t stream = derive_seed(seed ^ ROW_STREAM, 0)
    cdef double fraction
    cdef int64_t i
    with nogil:
        for i in range(n_draws):
            # Far enough below 1 never to round up.
            fraction = <int64_t>(derive_seed(stream, first + i) >> 12) * 2.0 ** -52
            if totals == NULL:
                rows[i] = <int32_t>(fraction * n_rows)
            else:
                rows[i] = count_up_to(totals, n_rows, fraction * totals[n_rows - 1])
    return drawn

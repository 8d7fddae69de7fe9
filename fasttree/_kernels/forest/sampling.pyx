"""Draw each tree's seed and rows. The streams are our own, so a seed means the same under any NumPy."""

cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.seeds cimport derive_seed

cnp.import_array()

# These keep a tree's rows and their shuffle apart from the streams of its nodes, which start from the same seed.
cdef uint64_t ROW_STREAM = 0xB007ULL << 48
cdef uint64_t SHUFFLE_STREAM = 0x5AFFULL << 48
# A larger mean is drawn in parts, since the chance of zero would underflow.
cdef double MAX_POISSON_MEAN = 256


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


cdef inline double fraction_of(uint64_t bits) noexcept nogil:
    """Far enough below 1 never to round up."""
    return <int64_t>(bits >> 12) * 2.0 ** -52


cdef inline int32_t draw_row(uint64_t stream, int64_t number, int64_t n_rows, const double* totals) noexcept nogil:
    cdef double fraction = fraction_of(derive_seed(stream, number))
    if totals == NULL:
        return <int32_t>(fraction * n_rows)
    return count_up_to(totals, n_rows, fraction * totals[n_rows - 1])


def draw_rows(uint64_t seed, int64_t n_draws, int64_t n_rows, running_weights):
    """With replacement: evenly, or by the weights whose running totals are given."""
    cdef const double* totals = NULL
    if running_weights is not None:
        totals, n_rows = <double*>data_of(running_weights, cnp.NPY_FLOAT64), len(running_weights)
    drawn = new_array(n_draws, cnp.NPY_INT32)
    cdef int32_t* rows = <int32_t*>cnp.PyArray_DATA(drawn)
    cdef uint64_t stream = derive_seed(seed ^ ROW_STREAM, 0)
    cdef int64_t i
    with nogil:
        for i in range(n_draws):
            rows[i] = draw_row(stream, i, n_rows, totals)
    return drawn


def tally_draws(uint64_t seed, int64_t first, int64_t stop, running_weights, counts):
    """Add some of the draws of `draw_rows` to each row's count. The weights, if any, are as many as the counts."""
    cdef const double* totals = NULL if running_weights is None else <double*>data_of(running_weights, cnp.NPY_FLOAT64)
    cdef int32_t* count = <int32_t*>data_of(counts, cnp.NPY_INT32)
    cdef uint64_t stream = derive_seed(seed ^ ROW_STREAM, 0)
    cdef int64_t i, n_rows = len(counts)
    with nogil:
        for i in range(first, stop):
            count[draw_row(stream, i, n_rows, totals)] += 1


cdef inline int32_t draw_poisson(uint64_t bits, double mean, double chance_of_zero) noexcept nogil:
    cdef double rest = fraction_of(bits), chance = chance_of_zero
    cdef int32_t count = 0
    while rest >= chance > 0:
        count += 1
        rest, chance = rest - chance, chance * mean / count
    return count


def draw_counts(uint64_t seed, int64_t first_row, means):
    """A Poisson bootstrap of some of a table's rows. Each count depends on nothing but its row's number and mean."""
    cdef const double* row_means = <double*>data_of(means, cnp.NPY_FLOAT64)
    cdef int64_t i, n_rows = len(means)
    drawn = new_array(n_rows, cnp.NPY_INT32)
    cdef int32_t* counts = <int32_t*>cnp.PyArray_DATA(drawn)
    cdef uint64_t bits, stream = derive_seed(seed ^ ROW_STREAM, 1)
    cdef double rest, mean = 0, chance_of_zero = 1
    with nogil:
        for i in range(n_rows):
            counts[i], rest, bits = 0, row_means[i], derive_seed(stream, first_row + i)
            while rest > 0:
                if min(rest, MAX_POISSON_MEAN) != mean:
                    mean = min(rest, MAX_POISSON_MEAN)
                    chance_of_zero = exp(-mean)
                counts[i] += draw_poisson(bits, mean, chance_of_zero)
                rest, bits = rest - mean, derive_seed(bits, 0)
    return drawn


def shuffle_rows(rows, uint64_t seed):
    """Shuffle in place."""
    cdef int64_t* row = <int64_t*>data_of(rows, cnp.NPY_INT64)
    cdef uint64_t stream = derive_seed(seed ^ SHUFFLE_STREAM, 0)
    cdef int64_t i, other, n = len(rows)
    with nogil:
        for i in range(n - 1, 0, -1):
            other = derive_seed(stream, i) % <uint64_t>(i + 1)
            row[i], row[other] = row[other], row[i]

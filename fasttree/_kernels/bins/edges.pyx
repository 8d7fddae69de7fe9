"""Choose a column's bins from its sorted values. Only ranks matter, so rescaling a column changes nothing."""

cimport numpy as cnp
from libc.math cimport NAN, isnan, sqrtf
from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.sorting cimport sort_by_high_half

cnp.import_array()

# The share of bins that each tail gets on top of an even spread. With 255 bins, the outer 0.1% of a
# column has five.
cdef double TAIL_SHARE = 0.1
cdef enum:
    # Halvings in the search for the bin size; the last leaves it right to one part in 256.
    SIZE_SEARCH_STEPS = 8
    # A bin's end is first looked for among so many values.
    NEAR_VALUES = 8
    # A comparison sort is quicker on fewer values than this, or if one value in so many repeats the one before.
    MIN_RADIX_VALUES = 1024
    REPEAT_SPACING = 64


cdef inline uint64_t rank_bits(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | <uint32_t>1 << 31) if value == value else <uint32_t>-1


def sort_values(column):
    """Sort in place, with NaN last.

    A radix sort on float32 leaves little for a merge sort. NumPy's own is four times slower on some processors.
    """
    cdef double* values = <double*>data_of(column, cnp.NPY_FLOAT64)
    cdef int64_t i, n = len(column), n_repeats = 0
    for i in range(1, min(n, <int64_t>MIN_RADIX_VALUES)):
        n_repeats += not (values[i] < values[i - 1] or values[i] > values[i - 1])
    if not MIN_RADIX_VALUES <= n <= <int64_t>UINT32_MAX or n_repeats * REPEAT_SPACING > MIN_RADIX_VALUES:
        return column.sort()
    scratch = new_array(2 * n, cnp.NPY_UINT64)
    cdef uint64_t* items = <uint64_t*>data_of(scratch, cnp.NPY_UINT64)
    cdef double* unsorted = <double*>(items + n)
    with nogil:
        for i in range(n):
            items[i] = rank_bits(<float>values[i]) << 32 | <uint64_t>i
        sort_by_high_half(items, items + n, n)
        memcpy(unsorted, values, n * sizeof(double))
        for i in range(n):
            values[i] = unsorted[<uint32_t>items[i]]
    column.sort(kind="stable")


def count_distinct(sorted_values):
    """The distinct values other than NaN, and how often each occurs. Overwrites its argument."""
    cdef double* values = <double*>data_of(sorted_values, cnp.NPY_FLOAT64)
    cdef int64_t i, n = len(sorted_values), n_distinct = 0
    counts = new_array(n, cnp.NPY_FLOAT64)
    cdef double* ends = <double*>data_of(counts, cnp.NPY_FLOAT64)
    cdef double value, following
    with nogil:
        while n and isnan(values[n - 1]):
            n -= 1
        while n_distinct + 1 < n and values[n_distinct] < values[n_distinct + 1]:  # These stay where they are.
            values[n_distinct] += 0.0  # Turns -0.0 into 0.0.
            ends[n_distinct] = n_distinct + 1
            n_distinct += 1
        following = values[n_distinct] if n else 0
        for i in range(n_distinct, n):
            value, following = following, values[i + 1] if i + 1 < n else NAN
            values[n_distinct], ends[n_distinct] = value + 0.0, i + 1
            n_distinct += not following <= value
        for i in range(n_distinct - 1, 0, -1):
            ends[i] -= ends[i - 1]
    return sorted_values[:n_distinct], counts[:n_distinct]


cdef inline double fourth_root(float share) noexcept nogil:
    return sqrtf(sqrtf(share))


cdef void stretch_tails(const double* weights, int64_t n, double* marks) noexcept nogil:
    """marks[i] is the stretched share of the weight up to and including value i. It ends at 1."""
    cdef double total = 0, share
    cdef int64_t i
    for i in range(n):
        total += weights[i]
        marks[i] = total
    for i in range(n):
        share = marks[i] / total
        marks[i] = (1 - 2 * TAIL_SHARE) * share + TAIL_SHARE * (1 + fourth_root(share) - fourth_root(1 - share))


cdef int64_t pack_values(
    const double* marks, int64_t n, double size, int64_t max_bins, int64_t* lasts
) noexcept nogil:
    """Fill bins up to `size`, so that a heavier value is alone. Return their number, or 0 if too many."""
    cdef int64_t first = 0, last, length, near, half, n_bins = 0, likely = n
    cdef double limit = size
    while first < n:
        if n_bins == max_bins:
            return 0
        # Leave a value for each remaining bin, so that none goes unused.
        last, length = first, n - first - (max_bins - n_bins - 1)
        near = first + likely - NEAR_VALUES // 2  # Most bins are about as long as the last.
        if first <= near and near + NEAR_VALUES < first + length and marks[near] <= limit < marks[near + NEAR_VALUES]:
            last, length = near, NEAR_VALUES
        elif 2 * likely < length and marks[first + 2 * likely] > limit:
            length = 2 * likely
        while length > 1:
            half = length >> 1
            last += half if marks[last + half] <= limit else 0
            length -= half
        lasts[n_bins] = last
        n_bins += 1
        likely = last - first + 1
        first, limit = last + 1, marks[last] + size
    return n_bins


def choose_edges(weights, int64_t max_bins):
    """The index of the last value in each of `max_bins` bins, given the weights of more values than that."""
    cdef int64_t n = len(weights)
    stretched, edges = new_array(n, cnp.NPY_FLOAT64), new_array(max_bins, cnp.NPY_INT64)
    cdef const double* value_weights = <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef double* marks = <double*>data_of(stretched, cnp.NPY_FLOAT64)
    cdef int64_t* lasts = <int64_t*>data_of(edges, cnp.NPY_INT64)
    # Any two neighbouring bins hold more than the size, so 2 / (max_bins - 1) is always enough.
    cdef double enough = 2.0 / (max_bins - 1), too_small, size
    with nogil:
        stretch_tails(value_weights, n, marks)
        while pack_values(marks, n, enough / 2, max_bins, lasts):
            enough /= 2
        too_small = enough / 2
        for _ in range(SIZE_SEARCH_STEPS):
            size = (too_small + enough) / 2
            if pack_values(marks, n, size, max_bins, lasts):
                enough = size
            else:
                too_small = size
        pack_values(marks, n, enough, max_bins, lasts)
    return edges

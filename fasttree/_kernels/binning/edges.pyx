"""Choose a column's bins from its sorted values. Only ranks matter, so rescaling a column changes nothing."""

cimport numpy as cnp
from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t

from fasttree._kernels.base.arrays cimport data_of, new_array

cnp.import_array()

# The share of bins that each tail gets on top of an even spread. With 255 bins, the outer 0.1% of a
# column has five.
cdef double TAIL_SHARE = 0.1
cdef enum:
    # Halvings in the search for the bin size; the last leaves it right to one part in 256.
    SIZE_SEARCH_STEPS = 8


def count_distinct(sorted_values):
    """The distinct values other than NaN, and how often each occurs. Overwrites its argument."""
    cdef double* values = <double*>data_of(sorted_values, cnp.NPY_FLOAT64)
    cdef int64_t i, n = len(sorted_values), n_distinct = 0
    counts = new_array(n, cnp.NPY_FLOAT64)
    cdef double* ends = <double*>data_of(counts, cnp.NPY_FLOAT64)
    with nogil:
        while n and isnan(values[n - 1]):
            n -= 1
        for i in range(n):
            ends[n_distinct] = i + 1
            values[n_distinct] = values[i] + 0.0  # Turns -0.0 into 0.0.
            n_distinct += i + 1 == n or values[i + 1] != values[i]
        for i in range(n_distinct - 1, 0, -1):
            ends[i] -= ends[i - 1]
    return sorted_values[:n_distinct], counts[:n_distinct]


cdef void stretch_tails(const double* weights, int64_t n, double* marks) noexcept nogil:
    """marks[i] is the stretched share of the weight up to and including value i. It ends at 1."""
    cdef double total = 0, share
    cdef int64_t i
    for i in range(n):
        total += weights[i]
        marks[i] = total
    for i in range(n):
        share = marks[i] / total
        marks[i] = (1 - 2 * TAIL_SHARE) * share + TAIL_SHARE * (1 + sqrt(sqrt(share)) - sqrt(sqrt(1 - share)))


cdef int64_t pack_values(
    const double* marks, int64_t n, double size, int64_t max_bins, int64_t* lasts
) noexcept nogil:
    """Fill bins up to `size`, so that a heavier value is alone. Return their number, or 0 if too many."""
    cdef int64_t first = 0, last, length, half, n_bins = 0, likely = n
    cdef double limit = size
    while first < n:
        if n_bins == max_bins:
            return 0
        # Leave a value for each remaining bin, so that none goes unused.
        last, length = first, n - first - (max_bins - n_bins - 1)
        if likely < length and marks[first + likely] > limit:  # Most bins are about as long as the last.
            length = likely
        while length > 1:
            half = length >> 1
            last += half if marks[last + half] <= limit else 0
            length -= half
        lasts[n_bins] = last
        n_bins += 1
        likely = 2 * (last - first + 1)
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

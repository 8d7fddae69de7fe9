from libc.stdint cimport int64_t, uint8_t

from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport Rule
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.criteria.criterion cimport NodeStats
from fasttree._kernels.histogram.histogram cimport Histogram, StoredHistogram, find_group
from fasttree._kernels.split.search cimport Split


cdef enum:
    # Reading a row's code takes about as long as reading this many classes' counts in a bin.
    COUNTS_PER_ROW = 4


cdef struct C45Params:
    # Class numbers are in declared order, and the table has no coarse groups.
    double min_cases
    double min_gap  # Neighbouring values that are no further apart than this have no cut between them.
    bint follows_j48  # Even in nodes of very many cases, or of a few heavy rows.
    int64_t n_classes
    int64_t n_declared_classes
    # By feature.
    const int64_t* n_branches
    const uint8_t* is_averaged
    # n * log2(n), for n below n_terms.
    const double* terms
    int64_t n_terms


cdef struct C45Search:
    # The search of one node.
    const BinMatrix* matrix
    const C45Params* params
    const NodeStats* stats
    double weight  # As it was before the rows' weights were quantised.
    StoredHistogram histogram
    bint is_blank  # The histogram is to be counted on the way.
    # For each group, a bit for each feature that has one value at most. The search adds to it. A `Constants`
    # holds too few features for C4.5, which searches them all in every node.
    uint8_t* constant_lanes


cdef struct Candidate:
    # What one feature offers a node.
    bint is_valid
    bint is_constant
    bint competes  # It is valid, and its gain is at least average.
    double gain
    double information  # The split information. It is 0 if the feature has no split.
    double ratio
    double threshold  # Of a numeric feature: midway between the node's own values.


cdef int find_c45_split(const C45Search* search, Candidate* candidates, Scratch scratch, Split* split) except -1 nogil
cdef void lower_threshold(const BinMatrix* matrix, double middle, Rule* rule) noexcept nogil


cdef inline double tolerance() noexcept nogil:
    return 1e-6


cdef inline bint exceeds(double a, double b) noexcept nogil:
    return a - b > tolerance()


cdef inline bint reaches(double a, double b) noexcept nogil:
    return b - a < tolerance()


cdef inline bint find_kept_group(
    const C45Params* params, const BinMatrix* matrix, StoredHistogram stored, int64_t g, int64_t n_rows,
    Histogram* histogram
) noexcept nogil:
    """Whether the histogram of a node of so many rows holds the group. Once it does not, none further down does."""
    cdef int64_t n_codes = matrix.groups[g].n_codes
    return (
        n_rows > max(n_codes, n_codes * params.n_classes // COUNTS_PER_ROW)
        and find_group(matrix, stored, g, histogram) != NULL
    )


cdef inline bint is_constant_group(const BinMatrix* matrix, const uint8_t* constant_lanes, int64_t g) noexcept nogil:
    return constant_lanes[g] == (1 << matrix.groups[g].n_lanes) - 1

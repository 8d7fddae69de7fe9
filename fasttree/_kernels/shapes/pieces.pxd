from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.base.structs cimport Job, Scratch, Tally
from fasttree._kernels.counting.levels cimport Levels


cdef struct Grid:
    # Ascending values that are the only places where a feature may be cut. NULL if it may be cut anywhere.
    const double* cuts
    int64_t n


cdef struct Pieces:
    # A numeric feature's known levels as a row of cells, between which it may be cut. Edge e is before cell e.
    const Tally* tally
    const Levels* levels
    int64_t n_cells
    const int32_t* edges  # The level that follows each edge, from 0 to n_cells.
    const double* before  # before[level][layer]: the sums of all lower levels.
    const double* missing  # The sums of the rows without a value.
    double* sums  # Where `add_up_piece` writes.


cdef int lay_grid(
    const Job* job, const Tally* tally, int64_t feature, const Levels* levels, Scratch* scratch, Grid* grid
) except -1 nogil
cdef int cut_into_cells(
    const Tally* tally, const Levels* levels, const Grid* grid, Scratch* scratch, Pieces* pieces
) except -1 nogil


cdef inline const double* add_up_piece(
    const Pieces* pieces, int64_t first_level, int64_t stop_level, bint with_missing
) noexcept nogil:
    cdef int64_t k, n_layers = pieces.tally.n_layers
    cdef const double* low = pieces.before + first_level * n_layers
    cdef const double* high = pieces.before + stop_level * n_layers
    for k in range(n_layers):
        pieces.sums[k] = high[k] - low[k] + (pieces.missing[k] if with_missing else 0)
    return pieces.sums


cdef inline void send_cells(const Pieces* pieces, int64_t first, int64_t stop, int32_t branch) noexcept nogil:
    cdef int64_t level
    for level in range(pieces.edges[first], pieces.edges[stop]):
        pieces.levels.branches[level] = branch

"""Where a numeric feature may be cut, for the splits that cut it more than once."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, nextafter
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.structs cimport EQUAL_WIDTH, INTERVAL, MEANS
from fasttree._kernels.counting.levels cimport sums_of
from fasttree._kernels.counting.values cimport tidied
from fasttree._kernels.search.draws cimport draw_cuts


cdef void find_range(const Levels* levels, double* low, double* high) noexcept nogil:
    """The range of the finite values or, if that is no more than a point, the widest that has the others."""
    cdef int64_t last = levels.n - 1 - levels.has_missing
    low[0], high[0] = levels.lowest[0], levels.highest[last]
    if low[0] == -INFINITY:
        low[0] = levels.highest[0] if levels.highest[0] > -INFINITY else levels.lowest[min(1, last)]
    if high[0] == INFINITY:
        high[0] = levels.lowest[last] if levels.lowest[last] < INFINITY else levels.highest[max(last - 1, 0)]
    if not low[0] < high[0]:
        low[0], high[0] = max(levels.lowest[0], -DBL_MAX), min(levels.highest[last], DBL_MAX)


cdef inline double centre_of(const Levels* levels, int64_t level) noexcept nogil:
    """A bin that a cut passes through goes whole to the side that holds more of its range."""
    cdef double lowest = levels.lowest[level], highest = levels.highest[level]
    return lowest if lowest == highest or lowest == -INFINITY else lowest / 2 + highest / 2


cdef int lay_grid(
    const Job* job, const Tally* tally, int64_t feature, const Levels* levels, Scratch* scratch, Grid* grid
) except -1 nogil:
    grid[0] = Grid(NULL, 0)
    if job.numeric_shape != EQUAL_WIDTH and not job.is_random:
        return 0
    cdef int64_t i, n_parts = 3 if job.numeric_shape == INTERVAL else job.max_branches
    cdef double* cuts = <double*>reserve(&scratch.grid, n_parts * sizeof(double))
    cdef double cut, low, high
    find_range(levels, &low, &high)
    if job.ranges != NULL and job.ranges[2 * feature] < job.ranges[2 * feature + 1]:
        low, high = job.ranges[2 * feature], job.ranges[2 * feature + 1]
    grid[0] = Grid(cuts, n_parts - 1)
    if job.numeric_shape != EQUAL_WIDTH:
        # A cut beyond the centre of an outer bin would part nothing.
        low, high = max(low, centre_of(levels, 0)), min(high, centre_of(levels, levels.n - 1 - levels.has_missing))
        return draw_cuts(job, tally, feature, low, high, grid.n, scratch, cuts)
    for i in range(1, n_parts):
        cut = low + (high - low) / n_parts * i
        if cut == INFINITY:
            cut = low / n_parts * (n_parts - i) + high / n_parts * i
        cut = tidied(cut, 2 * max(fabs(low), fabs(high)))
        cuts[i - 1] = max(min(cut, nextafter(high, low)), cuts[i - 2] if i > 1 else low)
    return 0


cdef inline int64_t sole_class(const Tally* tally, const double* sums) noexcept nogil:
    """Its layer, or -1 if there are several."""
    cdef int64_t k, found = 0, n_found = 0
    for k in range(tally.first_scored, tally.n_layers):
        found += k * (sums[k] > 0)
        n_found += sums[k] > 0
    return found if n_found == 1 else -1


cdef int cut_into_cells(
    const Tally* tally, const Levels* levels, const Grid* grid, Scratch* scratch, Pieces* pieces
) except -1 nogil:
    cdef int64_t k, level, n_layers = tally.n_layers, n_known = levels.n - levels.has_missing
    cdef double* before = <double*>reserve(&scratch.piece_sums, (n_known + 3) * n_layers * sizeof(double))
    cdef double* missing = before + (n_known + 1) * n_layers
    cdef int32_t* edges = <int32_t*>reserve(&scratch.piece_edges, (n_known + 1) * sizeof(int32_t))
    memset(before, 0, n_layers * sizeof(double))
    for k in range(n_known * n_layers):
        before[k + n_layers] = before[k] + levels.sums[k]
    for k in range(n_layers):
        missing[k] = sums_of(tally, levels, n_known)[k] if levels.has_missing else 0

    # Gain is convex along a run of one class, so only a limit on leaves can make a cut inside one the best.
    cdef bint joins_runs = tally.kind != MEANS and tally.min_rows == 1 and tally.min_weight <= 0
    cdef int64_t n_cells = 0, mark = 0, last_mark = -1
    for level in range(n_known):
        if grid.cuts != NULL:
            while mark < grid.n and grid.cuts[mark] < centre_of(levels, level):
                mark += 1
        else:
            mark = sole_class(tally, sums_of(tally, levels, level)) if joins_runs else -1
        edges[n_cells] = level
        n_cells += mark < 0 or mark != last_mark
        last_mark = mark
    edges[n_cells] = n_known
    pieces[0] = Pieces(tally, levels, n_cells, edges, before, missing, missing + n_layers)
    return 0

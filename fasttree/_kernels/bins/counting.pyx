"""Add rows to the bins that their codes name. A plane is plane[code][lane], of int32 counts or float64 sums."""

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, PREFETCH_ROWS, code_t, sum_t


cdef extern from "bins/pairs.h" nogil:
    ctypedef struct Pair:
        pass
    Pair make_pair(double count, double total)
    Pair add_pairs(Pair a, Pair b)


cdef enum:
    # Picked codes are fetched ahead unless their rows are packed in cache, or are so close that the processor does it.
    WARM_ROW_BYTES = 1 << 18
    STREAMED_GAP = 4
    # A tally is the counts of one feature. Its length keeps like codes of different features out of one cache set.
    TALLY_CELLS = NARROW_CODES + 4
    # So many rows repay clearing the tallies and adding them to the planes.
    MIN_TALLIED_ROWS = 2048
    # A band's tallies leave little of a level 1 cache for rows that are fetched ahead.
    TALLY_PREFETCH_ROWS = 16


cdef inline void add_narrow_row(
    sum_t* cells, const uint8_t* codes, int64_t first, int64_t n_lanes, sum_t amount, bint is_tally
) noexcept nogil:
    """The group that starts at lane `first` of a band. Lanes go in fours, and the spare ones repeat real features."""
    cdef int64_t lane
    for lane in range(LANES):
        if lane % (LANES // 2) == 0 and first + lane >= n_lanes:
            return
        if is_tally:
            (cells + (first + lane) * TALLY_CELLS)[codes[first + lane]] += amount
        else:
            (cells + lane)[<int64_t>codes[first + lane] * LANES] += amount


cdef inline void add_directly(
    const code_t* codes, sum_t sign, const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows,
    const double* values, int64_t n
) noexcept nogil:
    cdef int64_t i, g, lane, row_bytes = band.row_bytes, n_lanes = (n_groups - 1) * LANES + band[n_groups - 1].n_lanes
    cdef const code_t* row
    cdef sum_t* cells[BAND_GROUPS]
    cdef sum_t amount = sign
    for g in range(BAND_GROUPS):
        cells[g] = <sum_t*>planes[min(g, n_groups - 1)]
    for i in range(min(n, <int64_t>PREFETCH_ROWS)):
        prefetch(<const char*>codes + rows[i] * row_bytes)
    for i in range(n):
        row = <const code_t*>(<const char*>codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        prefetch(row)
        prefetch(row + n_lanes - 1)  # A band may span two cache lines.
        row = <const code_t*>(<const char*>codes + rows[i] * row_bytes)
        if sum_t is double:
            amount = sign * values[i]
        if code_t is uint32_t:
            for lane in range(n_lanes):
                (cells[0] + lane)[<int64_t>row[lane] * LANES] += amount
        else:  # Compilers would not unroll a loop of these.
            add_narrow_row(cells[0], row, 0, n_lanes, amount, False)
            add_narrow_row(cells[1], row, LANES, n_lanes, amount, False)
            add_narrow_row(cells[2], row, 2 * LANES, n_lanes, amount, False)
            add_narrow_row(cells[3], row, 3 * LANES, n_lanes, amount, False)


cdef void add_by_tallies(
    const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows, int64_t n, int sign
) noexcept nogil:
    """Count as [lane][code], where finding a cell takes no instruction of its own, and turn that around at the end."""
    cdef int32_t tallies[BAND_GROUPS * LANES * TALLY_CELLS]
    cdef int64_t i, g, lane, row_bytes = band.row_bytes, n_lanes = (n_groups - 1) * LANES + band[n_groups - 1].n_lanes
    cdef const uint8_t* codes = band.codes
    cdef const uint8_t* row
    cdef int32_t* cells
    for lane in range(n_groups * LANES):
        memset(&tallies[lane * TALLY_CELLS], 0, band[lane // LANES].n_codes * sizeof(int32_t))
    for i in range(n):
        row = codes + rows[min(i + TALLY_PREFETCH_ROWS, n - 1)] * row_bytes
        prefetch(row)
        prefetch(row + n_lanes - 1)
        row = codes + rows[i] * row_bytes
        add_narrow_row(&tallies[0], row, 0, n_lanes, <int32_t>1, True)
        add_narrow_row(&tallies[0], row, LANES, n_lanes, <int32_t>1, True)
        add_narrow_row(&tallies[0], row, 2 * LANES, n_lanes, <int32_t>1, True)
        add_narrow_row(&tallies[0], row, 3 * LANES, n_lanes, <int32_t>1, True)
    for g in range(n_groups):
        cells = <int32_t*>planes[g]
        for i in range(band[g].n_codes):
            for lane in range(LANES):
                cells[i * LANES + lane] += sign * tallies[(g * LANES + lane) * TALLY_CELLS + i]


cdef inline void add_picked_lanes(
    sum_t* cells, const FeatureGroup* group, int n_lanes, const row_t* rows, const double* values, int64_t n
) noexcept nogil:
    cdef const uint8_t* codes[LANES]
    cdef int64_t i, lane, offset, row_bytes = group.row_bytes, span = (rows[n - 1] - rows[0]) * row_bytes
    cdef sum_t amount = 1
    cdef bint is_cold = span > (WARM_ROW_BYTES if row_bytes > 1 else 0) and span > n * STREAMED_GAP
    for lane in range(n_lanes):
        codes[lane] = group.lane_codes[lane]
    for i in range(n):
        if is_cold:
            offset = rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes
            for lane in range(n_lanes):
                prefetch(codes[lane] + offset)
        offset = rows[i] * row_bytes
        if sum_t is double:
            amount = values[i]
        for lane in range(n_lanes):
            (cells + lane)[<int64_t>codes[lane][offset] * LANES] += amount


cdef inline void add_picked(
    sum_t* cells, const FeatureGroup* group, const row_t* rows, const double* values, int64_t n
) noexcept nogil:
    """Each call is compiled for its own number of lanes."""
    if group.n_lanes == 1:
        add_picked_lanes(cells, group, 1, rows, values, n)
    elif group.n_lanes == 2:
        add_picked_lanes(cells, group, 2, rows, values, n)
    elif group.n_lanes == 3:
        add_picked_lanes(cells, group, 3, rows, values, n)
    elif group.n_lanes == 4:
        add_picked_lanes(cells, group, 4, rows, values, n)
    elif group.n_lanes == 5:
        add_picked_lanes(cells, group, 5, rows, values, n)
    elif group.n_lanes == 6:
        add_picked_lanes(cells, group, 6, rows, values, n)
    elif group.n_lanes == 7:
        add_picked_lanes(cells, group, 7, rows, values, n)
    else:
        add_picked_lanes(cells, group, LANES, rows, values, n)


cdef void add_rows(
    const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows, const double* values, int64_t n,
    int sign
) noexcept nogil:
    """Add (sign 1) or remove (sign -1) each row's value, or without values 1, in a plane for each group of a band.

    There is at least one row. A picked group is alone in its band, and rows are never removed from it.
    """
    if band.lane_codes != NULL and values == NULL:
        add_picked(<int32_t*>planes[0], band, rows, values, n)
    elif band.lane_codes != NULL:
        add_picked(<double*>planes[0], band, rows, values, n)
    elif band.is_wide and values == NULL:
        add_directly(<uint32_t*>band.codes, <int32_t>sign, band, 1, planes, rows, values, n)
    elif band.is_wide:
        add_directly(<uint32_t*>band.codes, <double>sign, band, 1, planes, rows, values, n)
    elif values == NULL and n >= MIN_TALLIED_ROWS:
        add_by_tallies(band, n_groups, planes, rows, n, sign)
    elif values == NULL:
        add_directly(<uint8_t*>band.codes, <int32_t>sign, band, n_groups, planes, rows, values, n)
    else:
        add_directly(<uint8_t*>band.codes, <double>sign, band, n_groups, planes, rows, values, n)


cdef inline void count_pairs(
    Pair* pairs, const FeatureGroup* group, int n_lanes, const row_t* rows, const double* values, int64_t n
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


cdef void add_rows_and_values(
    const FeatureGroup* group, int32_t* counts, double* sums, const row_t* rows, const double* values, int64_t n,
    int sign
) noexcept nogil:
    """Two planes at once. A pair of a count and a sum takes one load, one addition and one store, and not two."""
    cdef Pair pairs[NARROW_CODES * LANES]
    cdef int64_t i, n_cells = group.n_codes * LANES
    memset(pairs, 0, n_cells * sizeof(Pair))
    if group.n_lanes <= LANES // 2:
        count_pairs(&pairs[0], group, LANES // 2, rows, values, n)
    else:
        count_pairs(&pairs[0], group, LANES, rows, values, n)
    for i in range(n_cells):
        counts[i] += <int32_t>(sign * (<double*>pairs)[2 * i])
        sums[i] += sign * (<double*>pairs)[2 * i + 1]

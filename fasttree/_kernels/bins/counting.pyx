"""Add rows to the bins that their codes name. A plane is plane[code][lane], of int32 counts or float64 sums."""

from libc.stdint cimport UINT16_MAX, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.bins.gather cimport bin_loops
from fasttree._kernels.bins.vector cimport SHORT_STRIDE
from fasttree._kernels.common.compiler cimport load_little_endian, prefetch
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
    # So many rows repay clearing short counts and adding them to the planes.
    MIN_SHORT_ROWS = 256


cdef inline void add_row(sum_t* cells, const code_t* codes, bint is_half, int n_lanes, sum_t amount) noexcept nogil:
    cdef uint64_t word
    cdef int64_t lane
    if code_t is uint32_t:
        for lane in range(n_lanes):
            (cells + lane)[<int64_t>codes[lane] * LANES] += amount
    else:
        # One load for all the codes leaves the load ports to the counts. Spare lanes repeat real features.
        word = load_little_endian(codes)
        for lane in range(LANES):
            if lane == LANES // 2 and is_half:
                break
            (cells + lane)[(word >> 8 * lane & 0xFF) * LANES] += amount


cdef inline void add_directly(
    const code_t* codes, sum_t sign, const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows,
    const double* values, int64_t n
) noexcept nogil:
    cdef int64_t i, g, row_bytes = band.row_bytes
    cdef int last_lanes = band[n_groups - 1].n_lanes
    cdef int64_t half_group = n_groups - 1 if last_lanes <= LANES // 2 else -1
    cdef const code_t* row
    cdef sum_t* cells[BAND_GROUPS]
    cdef sum_t amount = sign
    for g in range(BAND_GROUPS):
        cells[g] = <sum_t*>planes[min(g, n_groups - 1)]
    for i in range(n):
        row = <const code_t*>(<const char*>codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        prefetch(row)
        prefetch(row + (n_groups - 1) * LANES + last_lanes - 1)  # A band may span two cache lines.
        row = <const code_t*>(<const char*>codes + rows[i] * row_bytes)
        if sum_t is double:
            amount = sign * values[i]
        for g in range(BAND_GROUPS if code_t is uint8_t else 1):
            if g == n_groups:
                break
            add_row(cells[g], row + g * LANES, g == half_group, last_lanes, amount)


cdef inline void add_to_shorts(uint16_t* shorts, const uint8_t* codes, int64_t first, int64_t n_lanes) noexcept nogil:
    """Lanes are counted in fours. The spare ones repeat real features."""
    cdef int64_t lane
    for lane in range(LANES):
        if lane % (LANES // 2) == 0 and first + lane >= n_lanes:
            return
        (shorts + (first + lane) * SHORT_STRIDE)[codes[first + lane]] += 1


cdef inline void count_shorts(
    uint16_t* shorts, const FeatureGroup* band, int64_t n_lanes, const row_t* rows, int64_t n
) noexcept nogil:
    cdef const uint8_t* codes = band.codes
    cdef const uint8_t* row
    cdef int64_t i, row_bytes = band.row_bytes
    for i in range(min(n, <int64_t>PREFETCH_ROWS)):
        prefetch(codes + rows[i] * row_bytes)
    for i in range(n):
        row = codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes
        prefetch(row)
        prefetch(row + n_lanes - 1)
        row = codes + rows[i] * row_bytes
        add_to_shorts(shorts, row, 0, n_lanes)  # Compilers would not unroll a loop of these.
        add_to_shorts(shorts, row, LANES, n_lanes)
        add_to_shorts(shorts, row, 2 * LANES, n_lanes)
        add_to_shorts(shorts, row, 3 * LANES, n_lanes)


cdef void add_by_shorts(
    const FeatureGroup* band, int64_t n_groups, char** planes, const row_t* rows, int64_t n, int sign
) noexcept nogil:
    """16-bit counts as [lane][code] take half the cache, and a code needs no arithmetic to find its count."""
    cdef uint16_t shorts[BAND_GROUPS * LANES * SHORT_STRIDE]
    cdef int64_t g, n_taken, n_lanes = (n_groups - 1) * LANES + band[n_groups - 1].n_lanes
    while n:
        n_taken = min(n, <int64_t>UINT16_MAX)
        memset(shorts, 0, n_groups * LANES * SHORT_STRIDE * sizeof(uint16_t))
        count_shorts(&shorts[0], band, n_lanes, rows, n_taken)
        for g in range(n_groups):
            bin_loops.add_shorts(&shorts[g * LANES * SHORT_STRIDE], band[g].n_codes, sign, <int32_t*>planes[g])
        rows, n = rows + n_taken, n - n_taken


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
    elif values == NULL and n >= MIN_SHORT_ROWS:
        add_by_shorts(band, n_groups, planes, rows, n, sign)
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

"""Count a node's rows into planes.

A stored histogram holds every group and passes from parent to child. Only the planes of the classes that a
node has are valid in it. A node too small to repay one counts a group at a time into scratch planes.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.base.compiler cimport load_little_endian, prefetch
from fasttree._kernels.base.structs cimport (
    COUNTS,
    LANES,
    PREFETCH_ROWS,
    WEIGHTS,
    Layer,
    bin_bytes,
    code_t,
    plane,
    row_t,
    stored_layers,
)
from fasttree._kernels.counting.pairs cimport count_by_pairs
from fasttree._kernels.counting.shorts cimport BAND_GROUPS, count_by_shorts
from fasttree._kernels.vector.dispatch cimport vector


cdef enum:
    # Rows counted into one band before the next: enough to repay loading its planes, few enough to stay cached.
    TILE_ROWS = 2048
    # Picked codes are fetched ahead unless their rows are packed in cache, or are so close that the processor does it.
    WARM_ROW_BYTES = 1 << 18
    STREAMED_GAP = 4
    # So many rows repay clearing short counts, or pairs, and adding them to the planes.
    MIN_SHORT_ROWS = 256
    MIN_PAIR_ROWS = 512

ctypedef fused sum_t:
    int32_t
    double


cdef struct Band:
    # Neighbouring groups that one pass over the rows counts together. A wide group is alone in its band.
    const Group* groups
    int64_t n_groups
    int64_t n_layers
    Planes planes[BAND_GROUPS]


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


cdef inline void add_rows(
    const code_t* codes,
    sum_t sign,
    const Band* band,
    const Layer* layer,
    const row_t* rows,
    int64_t start,
    int64_t stop,
) noexcept nogil:
    cdef int64_t i, g, n_groups = band.n_groups, row_bytes = band.groups[0].row_bytes
    cdef int last_lanes = band.groups[n_groups - 1].n_lanes
    cdef int64_t half_group = n_groups - 1 if last_lanes <= LANES // 2 else -1
    cdef const double* values = layer.values
    cdef const code_t* row
    cdef sum_t* cells[BAND_GROUPS]
    cdef sum_t amount = sign
    for g in range(BAND_GROUPS):
        cells[g] = <sum_t*>plane(&band.planes[min(g, n_groups - 1)], layer)
    for i in range(start, stop):
        row = <const code_t*>(<const char*>codes + rows[min(i + PREFETCH_ROWS, stop - 1)] * row_bytes)
        prefetch(row)
        prefetch(row + (n_groups - 1) * LANES + last_lanes - 1)  # A band may span two cache lines.
        row = <const code_t*>(<const char*>codes + rows[i] * row_bytes)
        if sum_t is double:
            amount = sign * values[i]
        for g in range(BAND_GROUPS if code_t is uint8_t else 1):
            if g == n_groups:
                break
            add_row(cells[g], row + g * LANES, g == half_group, last_lanes, amount)


cdef inline int64_t count_paired_layers(const Tally* tally, const Band* band, int64_t n_rows) noexcept nogil:
    """Where layer 0 counts all rows, those after it that have each row once between them can carry it along."""
    cdef int64_t n_paired = tally.n_scored if tally.kind == WEIGHTS else 1
    if tally.kind == COUNTS or n_rows < MIN_PAIR_ROWS or band.groups[0].is_wide or tally.layers[0].values != NULL:
        return 0
    return n_paired if tally.n_rows >= n_paired * MIN_PAIR_ROWS else 0


cdef void count_band(const Tally* tally, const Band* band, int64_t start, int64_t stop, int sign) noexcept nogil:
    cdef const uint8_t* codes = band.groups[0].codes
    cdef const Layer* layer
    cdef int64_t g, k, first, last, n_paired = count_paired_layers(tally, band, stop - start)
    for k in range(1 if n_paired else 0, band.n_layers):
        layer = &tally.layers[k]
        first, last = max(start, layer.start), min(stop, layer.stop)
        if first >= last:
            continue
        if 0 < k <= n_paired:
            for g in range(band.n_groups):
                count_by_pairs(tally, band.groups + g, &band.planes[g], layer, first, last, sign)
        elif band.groups[0].is_wide and layer.values == NULL:
            add_rows(<uint32_t*>codes, <int32_t>sign, band, layer, tally.rows, first, last)
        elif band.groups[0].is_wide:
            add_rows(<uint32_t*>codes, <double>sign, band, layer, tally.rows, first, last)
        elif layer.values == NULL and last - first >= MIN_SHORT_ROWS:
            count_by_shorts(band.groups, band.n_groups, band.planes, layer, tally.rows + first, last - first, sign)
        elif layer.values == NULL:
            add_rows(<uint8_t*>codes, <int32_t>sign, band, layer, tally.rows, first, last)
        else:
            add_rows(<uint8_t*>codes, <double>sign, band, layer, tally.rows, first, last)


cdef inline void add_picked_rows(
    sum_t* cells, const Group* group, int n_lanes, const Layer* layer, const row_t* rows
) noexcept nogil:
    cdef const uint8_t* codes[LANES]
    cdef const double* values = layer.values
    cdef int64_t i, lane, offset, row_bytes = group.row_bytes, stop = layer.stop
    cdef sum_t amount = 1
    cdef int64_t n_rows = stop - layer.start, span = (rows[stop - 1] - rows[layer.start]) * row_bytes
    cdef bint is_cold = span > (WARM_ROW_BYTES if row_bytes > 1 else 0) and span > n_rows * STREAMED_GAP
    for lane in range(n_lanes):
        codes[lane] = group.lane_codes[lane]
    for i in range(layer.start, stop):
        if is_cold:
            offset = rows[min(i + PREFETCH_ROWS, stop - 1)] * row_bytes
            for lane in range(n_lanes):
                prefetch(codes[lane] + offset)
        offset = rows[i] * row_bytes
        if sum_t is double:
            amount = values[i]
        for lane in range(n_lanes):
            (cells + lane)[<int64_t>codes[lane][offset] * LANES] += amount


cdef inline void count_picked(sum_t* cells, const Group* group, const Layer* layer, const row_t* rows) noexcept nogil:
    """Each call is compiled for its own number of lanes."""
    if group.n_lanes == 1:
        add_picked_rows(cells, group, 1, layer, rows)
    elif group.n_lanes == 2:
        add_picked_rows(cells, group, 2, layer, rows)
    elif group.n_lanes == 3:
        add_picked_rows(cells, group, 3, layer, rows)
    elif group.n_lanes == 4:
        add_picked_rows(cells, group, 4, layer, rows)
    elif group.n_lanes == 5:
        add_picked_rows(cells, group, 5, layer, rows)
    elif group.n_lanes == 6:
        add_picked_rows(cells, group, 6, layer, rows)
    elif group.n_lanes == 7:
        add_picked_rows(cells, group, 7, layer, rows)
    else:
        add_picked_rows(cells, group, LANES, layer, rows)


cdef void clear_planes(const Tally* tally, int64_t n_layers, const Planes* planes, int64_t n_bins) noexcept nogil:
    cdef int64_t k
    for k in range(n_layers):
        memset(plane(planes, &tally.layers[k]), 0, n_bins * bin_bytes(&tally.layers[k]))


cdef int count_group(const Tally* tally, const Group* group, Buffer* memory, Planes* planes) except -1 nogil:
    cdef const Layer* layer
    cdef Band band
    cdef int64_t k
    reserve_planes(tally, group.n_codes, memory, planes)
    clear_planes(tally, tally.n_layers, planes, group.n_codes)
    if group.lane_codes == NULL:
        band.groups, band.n_groups, band.n_layers, band.planes[0] = group, 1, tally.n_layers, planes[0]
        count_band(tally, &band, 0, tally.n_rows, 1)
        return 0
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        if layer.values == NULL:
            count_picked(<int32_t*>plane(planes, layer), group, layer, tally.rows)
        else:
            count_picked(<double*>plane(planes, layer), group, layer, tally.rows)
    return 0


cdef void clear_stored(const Job* job, const Tally* tally, char* histogram) noexcept nogil:
    cdef Planes planes
    cdef int64_t g
    for g in range(job.n_groups):
        if job.groups[g].stored_at >= 0:
            planes = stored_planes(job, &job.groups[g], histogram)
            clear_planes(tally, stored_layers(tally, &job.groups[g]), &planes, job.groups[g].n_codes)


cdef void count_stored(
    const Job* job, const Tally* tally, int64_t start, int64_t stop, int sign, char* histogram
) noexcept nogil:
    """Add (sign 1) or remove (sign -1) the node's rows from position `start` to `stop`."""
    cdef const Group* group
    cdef Band band
    cdef bint is_joined
    cdef int64_t g, step = TILE_ROWS if job.n_groups > BAND_GROUPS or tally.kind != COUNTS else stop
    while start < stop:
        band.n_groups = 0
        for g in range(job.n_groups):
            group = &job.groups[g]
            if group.stored_at < 0:
                continue
            if band.n_groups == 0:
                band.groups, band.n_layers = group, stored_layers(tally, group)
            band.planes[band.n_groups] = stored_planes(job, group, histogram)
            band.n_groups += 1
            # Wide groups come last, so a band never runs on from one.
            is_joined = g + 1 < job.n_groups and not group[1].is_wide and group[1].stored_at >= 0
            is_joined = is_joined and stored_layers(tally, group + 1) == band.n_layers
            if band.n_groups == BAND_GROUPS or not is_joined:
                count_band(tally, &band, start, min(start + step, stop), sign)
                band.n_groups = 0
        start += step


cdef void combine_stored(
    const Job* job, const Tally* tally, char* into, char* other, bint subtract
) noexcept nogil:
    """Add or subtract `other`, which is the histogram of some of the tally's rows."""
    cdef Planes into_planes, other_planes
    cdef int64_t g
    for g in range(job.n_groups):
        if job.groups[g].stored_at >= 0:
            into_planes = stored_planes(job, &job.groups[g], into)
            other_planes = stored_planes(job, &job.groups[g], other)
            vector.combine(tally, &job.groups[g], &into_planes, &other_planes, subtract)

"""Count a node's rows into planes.

A stored histogram holds every group and passes from parent to child. Only the planes of the classes that a
node has are valid in it. A node too small to repay one counts a group at a time into scratch planes.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.compiler cimport prefetch
from fasttree._kernels.structs cimport LANES, PREFETCH_ROWS, Layer, bin_bytes, code_t, plane, row_t
from fasttree._kernels.vector.dispatch cimport vector


cdef enum:
    # Rows counted into one group before the next: their cache lines and one plane fit in level 1 or 2.
    TILE_ROWS = 512

ctypedef fused sum_t:
    int32_t
    double


cdef inline void add_rows(
    sum_t* cells,
    const code_t* codes,
    int64_t row_bytes,
    int n_lanes,
    const row_t* rows,
    const double* values,
    int64_t start,
    int64_t stop,
    int sign,
    bint is_cold,
) noexcept nogil:
    cdef const code_t* row
    cdef sum_t amount = sign
    cdef int64_t i, lane
    for i in range(start, stop):
        if is_cold:
            prefetch(<const char*>codes + rows[min(i + PREFETCH_ROWS, stop - 1)] * row_bytes)
        row = <const code_t*>(<const char*>codes + rows[i] * row_bytes)
        if sum_t is double:
            amount = sign * values[i]
        for lane in range(LANES):
            if lane == n_lanes:
                break
            cells[<int64_t>row[lane] * LANES + lane] += amount


cdef inline void add_to_plane(
    sum_t* cells,
    const Group* group,
    const row_t* rows,
    const double* values,
    int64_t start,
    int64_t stop,
    int sign,
    bint is_cold,
) noexcept nogil:
    if group.is_wide:
        add_rows(
            cells, <uint32_t*>group.codes, group.row_bytes, group.n_lanes, rows, values, start, stop, sign, True
        )
    elif group.n_lanes == LANES:  # A constant, so that the compiler drops the test on each lane.
        add_rows(cells, <uint8_t*>group.codes, group.row_bytes, LANES, rows, values, start, stop, sign, is_cold)
    else:
        add_rows(
            cells, <uint8_t*>group.codes, group.row_bytes, group.n_lanes, rows, values, start, stop, sign, is_cold
        )


cdef void count_rows(
    const Tally* tally,
    const Group* group,
    const Planes* planes,
    int64_t start,
    int64_t stop,
    int sign,
    bint is_cold,
) noexcept nogil:
    cdef const Layer* layer
    cdef int64_t k, first, last
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        first, last = max(start, layer.start), min(stop, layer.stop)
        if first >= last:
            continue
        if layer.values == NULL:
            add_to_plane(<int32_t*>plane(planes, layer), group, tally.rows, NULL, first, last, sign, is_cold)
        else:
            add_to_plane(<double*>plane(planes, layer), group, tally.rows, layer.values, first, last, sign, False)


cdef void clear_planes(const Tally* tally, const Planes* planes, int64_t n_bins) noexcept nogil:
    cdef int64_t k
    for k in range(tally.n_layers):
        memset(plane(planes, &tally.layers[k]), 0, n_bins * bin_bytes(&tally.layers[k]))


cdef int count_group(const Tally* tally, const Group* group, Buffer* memory, Planes* planes) except -1 nogil:
    reserve_planes(tally, group.n_codes, memory, planes)
    clear_planes(tally, planes, group.n_codes)
    count_rows(tally, group, planes, 0, tally.n_rows, 1, tally.n_rows > TILE_ROWS)
    return 0


cdef void clear_stored(const Job* job, const Tally* tally, char* histogram) noexcept nogil:
    cdef Planes planes
    cdef int64_t g
    for g in range(job.n_groups):
        if job.groups[g].stored_at >= 0:
            planes = stored_planes(job, &job.groups[g], histogram)
            clear_planes(tally, &planes, job.groups[g].n_codes)


cdef void count_stored(
    const Job* job, const Tally* tally, int64_t start, int64_t stop, int sign, char* histogram
) noexcept nogil:
    """Add (sign 1) or remove (sign -1) the node's rows from position `start` to `stop`."""
    cdef const Group* group
    cdef const uint8_t* warm_until
    cdef Planes planes
    cdef int64_t g
    while start < stop:
        warm_until = NULL
        for g in range(job.n_groups):
            group = &job.groups[g]
            if group.stored_at < 0:
                continue
            planes = stored_planes(job, group, histogram)
            count_rows(tally, group, &planes, start, min(start + TILE_ROWS, stop), sign, group.codes >= warm_until)
            if group.codes >= warm_until and not group.is_wide:
                warm_until = group.codes + CACHE_LINE // 2
        start += TILE_ROWS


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
            vector.combine(tally, &into_planes, &other_planes, job.groups[g].n_codes, subtract)

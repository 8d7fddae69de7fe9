"""Count a node's rows into histograms, subtract them, and keep spare ones.

A node too small to repay a stored histogram counts a group at a time into scratch memory.
"""

from libc.stdlib cimport free

from fasttree._kernels.bins.counting cimport BAND_GROUPS, add_rows, add_rows_and_values, may_join_band, may_pair
from fasttree._kernels.bins.packed cimport Run, add_run, copy_band, fit_run
from fasttree._kernels.common.buffers cimport allocate, append, release
from fasttree._kernels.common.types cimport sum_t
from fasttree._kernels.common.workspace cimport count_tasks, poll, run_tasks, take_zeros


cdef extern from "histogram/claim.h" nogil:
    int64_t claim(int64_t* counter, int64_t amount)


cdef enum:
    # Rows counted into one band before the next: enough to repay loading its planes, few enough to stay cached.
    TILE_ROWS = 2048
    # Packed sums are also taken apart after each tile.
    PACKED_TILE_ROWS = 1 << 14
    ROWS_PER_POLL = 1 << 14
    # So many rows repay counting them and their values in one pass.
    MIN_PAIR_ROWS = 512
    # A subtree keeps about one histogram alive for each halving of its rows.
    MAX_SPARE_HISTOGRAMS = 16


cdef struct Band:
    # Neighbouring groups that one pass over the rows counts together.
    const FeatureGroup* groups
    int64_t n_groups
    int64_t n_channels
    Histogram histograms[BAND_GROUPS]
    # As in a Run.
    const row_t* next_rows
    int64_t n_next


cdef struct Count:
    # Threads claim blocks of rows as they come free, and count them into a part of their own. Sums are exact.
    const BinMatrix* matrix
    const Channels* channels
    const row_t* rows
    int64_t n_rows
    StoredHistogram* parts
    int64_t n_claimed


cdef inline bint is_worth_pairing(const Channels* channels, const Band* band, int64_t n_rows) noexcept nogil:
    """Whether to count the rows along with their first values."""
    if n_rows < MIN_PAIR_ROWS or channels.n_counts != 1 or channels.n == 1 or not may_pair(band.groups):
        return False
    return not channels.by_class or (channels.is_quantised and channels.at[0].stop >= (channels.n - 1) * MIN_PAIR_ROWS)


cdef int count_packed(
    const Channels* channels, const Band* band, const row_t* rows, int64_t start, int64_t stop, int sign,
    Scratch scratch
) except -1 nogil:
    """One tile of rows: a class's weights at a time, or else two channels."""
    cdef const Channel* channel
    cdef const Histogram* histogram
    cdef int64_t g, first, last, k = 1, n = stop - start
    cdef uint8_t* codes = <uint8_t*>take(&scratch, band.n_groups * n * LANES)
    cdef bint has_second, has_counts
    cdef Run run
    copy_band(band.groups, band.n_groups, rows + start, n, codes)
    while k < band.n_channels:
        channel, has_counts = &channels.at[k], channels.by_class or k == 1
        has_second = not channels.by_class and k + 1 < band.n_channels
        first, last = max(start, channel.start), min(stop, channel.stop)
        while first < last:
            run = Run(channel.values + first, NULL, last - first, band.next_rows, 0)
            if has_second:
                run.second = channel[1].values + first
            fit_run(&run)
            for g in range(band.n_groups):
                histogram = &band.histograms[g]
                run.n_next = band.n_next if g == band.n_groups // 2 and k == 1 and first == start else 0
                add_run(
                    band.groups + g, codes + (g * n + first - start) * LANES, &run, sign,
                    <int32_t*>plane(histogram, channels.at) if has_counts else NULL,
                    <double*>plane(histogram, channel), <double*>plane(histogram, channel + has_second)
                )
            first += run.n
        k += 1 + has_second
    return 0


cdef int count_band(
    const Channels* channels, const Band* band, const row_t* rows, int64_t start, int64_t stop, int sign,
    Scratch scratch
) except -1 nogil:
    cdef char* planes[BAND_GROUPS]
    cdef const Channel* channel
    cdef const double* values
    cdef int32_t* counts
    cdef int64_t g, k, first, n
    cdef bint is_paired = is_worth_pairing(channels, band, stop - start)
    if is_paired and channels.is_quantised:
        while start < stop:
            count_packed(channels, band, rows, start, min(start + PACKED_TILE_ROWS, stop), sign, scratch)
            start += PACKED_TILE_ROWS
        return 0
    for k in range(is_paired, band.n_channels):
        channel = &channels.at[k]
        first = max(start, channel.start)
        n, values = min(stop, channel.stop) - first, channel.values + (0 if channel.values == NULL else first)
        if n <= 0:
            continue
        for g in range(band.n_groups):
            planes[g] = plane(&band.histograms[g], channel)
        if not (is_paired and k == 1):
            add_rows(band.groups, band.n_groups, planes, rows + first, values, n, sign)
            continue
        for g in range(band.n_groups):
            counts = <int32_t*>plane(&band.histograms[g], channels.at)
            add_rows_and_values(band.groups + g, counts, <double*>planes[g], rows + first, values, n, sign)
    return 0


cdef void clear_histogram(
    const Channels* channels, int64_t n, const Histogram* histogram, int64_t n_bins
) noexcept nogil:
    """The first n channels."""
    cdef int64_t k
    for k in range(n):
        memset(plane(histogram, &channels.at[k]), 0, n_bins * bin_bytes(&channels.at[k]))


cdef int count_group(
    const FeatureGroup* group, const Channels* channels, const row_t* rows, bint with_extra, Scratch* scratch,
    Histogram* histogram
) except -1 nogil:
    """Count a node's rows into a new scratch histogram of one group."""
    cdef int64_t n_extra = with_extra and channels.has_extra, stride = padded(group.n_codes)
    cdef Band band
    cdef char* cells = <char*>take(scratch, stride * (channels.n_slots + 2 * n_extra) * SLOT_BYTES)
    histogram[0] = Histogram(cells, stride, False)
    band.groups, band.n_groups, band.n_channels, band.histograms[0] = group, 1, channels.n + n_extra, histogram[0]
    band.next_rows, band.n_next = NULL, 0
    clear_histogram(channels, band.n_channels, histogram, group.n_codes)
    count_band(channels, &band, rows, 0, channels.at[channels.n - 1].stop, 1, scratch[0])
    return 0


cdef int count_into(
    const FeatureGroup* group, const Channels* channels, const row_t* rows, int sign, const Histogram* histogram,
    Scratch scratch
) except -1 nogil:
    """Add (sign 1) or remove (sign -1) a node's rows in one group's histogram."""
    cdef Band band
    band.groups, band.n_groups, band.histograms[0] = group, 1, histogram[0]
    band.n_channels, band.next_rows, band.n_next = count_channels(channels, group), NULL, 0
    return count_band(channels, &band, rows, 0, channels.at[channels.n - 1].stop, sign, scratch)


cdef inline double accumulate_channel(
    sum_t* running, double before, const Channel* channel, const Keyed* items, const int32_t* cells, int64_t n
) noexcept nogil:
    cdef uint32_t start = channel.start, length = channel.stop - channel.start
    cdef sum_t total = <sum_t>before
    cdef int64_t i
    for i in range(n):
        if sum_t is int32_t:
            total += <uint32_t>items[i].index - start < length
        else:
            total += channel.values[items[i].index] * (<uint32_t>items[i].index - start < length)
        running[cells[i]] = total
    return total


cdef void accumulate_rows(
    const Channels* channels, const Keyed* items, const int32_t* cells, int64_t n, double* sums,
    const Histogram* running
) noexcept nogil:
    """Add each item's row to `sums`, and write those to its cell."""
    cdef const Channel* channel
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        if channel.values == NULL:
            sums[k] = accumulate_channel(<int32_t*>plane(running, channel), sums[k], channel, items, cells, n)
        else:
            sums[k] = accumulate_channel(<double*>plane(running, channel), sums[k], channel, items, cells, n)


cdef void plan_layout(
    const BinMatrix* matrix, int64_t max_codes, bint with_coarse, HistogramLayout* layout
) noexcept nogil:
    """Lay out the groups that have at most `max_codes` codes, and leave out the others."""
    cdef const FeatureGroup* group
    cdef int64_t i
    layout.n_bins = 0
    for i in range(layout.stop_group - layout.first_group):
        group, layout.offsets[i] = &matrix.groups[layout.first_group + i], -1
        if group.n_codes <= max_codes and (with_coarse or not group.is_coarse):
            add_to_layout(matrix, group, layout)


cdef list list_stored_runs(const BinMatrix* matrix, const HistogramLayout* layout, bint has_only_counts):
    """The stretches of counts and of real sums, as (first byte, end, type), in a layout that has every group."""
    cdef int64_t g, first, plane_bytes
    if has_only_counts:
        return [(0, layout.n_bins * layout.n_slots * SLOT_BYTES, "i4")]
    runs = []
    for g in range(matrix.n_groups):
        first = layout.offsets[g] * layout.n_slots * SLOT_BYTES
        plane_bytes = padded(matrix.groups[g].n_codes) * SLOT_BYTES
        runs.append((first, first + plane_bytes, "i4"))
        runs.append((first + plane_bytes, first + plane_bytes * layout.n_slots, "f8"))
    return runs


cdef void clear_stored(const BinMatrix* matrix, const Channels* channels, StoredHistogram stored) noexcept nogil:
    cdef Histogram own
    cdef int64_t g
    for g in range(stored.layout.first_group, stored.layout.stop_group):
        if find_group(matrix, stored, g, &own) != NULL:
            clear_histogram(channels, count_channels(channels, &matrix.groups[g]), &own, matrix.groups[g].n_codes)


cdef int count_stored(
    const BinMatrix* matrix, const Channels* channels, const row_t* rows, int64_t start, int64_t stop, int sign,
    StoredHistogram stored, Scratch scratch
) except -1 nogil:
    """Add (sign 1) or remove (sign -1) the node's rows from position `start` to `stop`."""
    return count_bands(matrix, channels, rows, start, stop, sign, stored, NULL, 0, scratch)


cdef int count_bands(
    const BinMatrix* matrix, const Channels* channels, const row_t* rows, int64_t start, int64_t stop, int sign,
    StoredHistogram stored, const row_t* next_rows, int64_t n_next, Scratch scratch
) except -1 nogil:
    cdef const HistogramLayout* layout = stored.layout
    cdef const FeatureGroup* group
    cdef Band band
    cdef bint is_joined, is_one_pass = layout.stop_group - layout.first_group <= BAND_GROUPS
    cdef int64_t g, step = stop if is_one_pass and channels.n_counts == channels.n else TILE_ROWS
    if channels.is_quantised:
        step = PACKED_TILE_ROWS
    band.next_rows, band.n_next = next_rows, n_next if is_one_pass else 0
    while start < stop:
        band.n_groups = 0
        for g in range(layout.first_group, layout.stop_group):
            group = &matrix.groups[g]
            if find_group(matrix, stored, g, &band.histograms[band.n_groups]) == NULL:
                continue
            if band.n_groups == 0:
                band.groups, band.n_channels = group, count_channels(channels, group)
            band.n_groups += 1
            is_joined = (
                band.n_groups < BAND_GROUPS
                and g + 1 < layout.stop_group
                and layout.offsets[g + 1 - layout.first_group] >= 0
                and may_join_band(group + 1)
                and count_channels(channels, group + 1) == band.n_channels
            )
            if not is_joined:
                count_band(channels, &band, rows, start, min(start + step, stop), sign, scratch)
                band.n_groups = 0
        start += step
    return 0


cdef void combine_stored(
    const BinMatrix* matrix, const Channels* channels, StoredHistogram into, StoredHistogram other, bint subtract
) noexcept nogil:
    """Add or subtract `other`, in its channels."""
    cdef Histogram own, others
    cdef int64_t g
    for g in range(into.layout.first_group, into.layout.stop_group):
        if find_group(matrix, into, g, &own) != NULL:
            histogram_loops.combine(channels, &matrix.groups[g], &own, find_group(matrix, other, g, &others), subtract)


cdef int count_block(void* shared, Scratch scratch, int64_t task, int64_t n_tasks) except -1 nogil:
    cdef Count* count = <Count*>shared
    cdef const Channels* channels = count.channels
    cdef StoredHistogram part = count.parts[task]
    cdef int64_t n_blocks = n_tasks * (1 + count.n_rows // (n_tasks * ROWS_PER_POLL))
    cdef int64_t block_rows = (count.n_rows + n_blocks - 1) // n_blocks, start = claim(&count.n_claimed, block_rows)
    cdef int64_t n, row_cells = (part.layout.stop_group - part.layout.first_group) * LANES
    cdef int64_t next_start, n_next
    cdef const row_t* next_rows
    cdef bint looks_ahead
    cdef Scratch tile_scratch
    cdef Channels tile
    clear_stored(count.matrix, channels, part)
    while start < count.n_rows:
        n, tile_scratch = min(count.n_rows - start, block_rows), scratch
        # The last few blocks are claimed only when their turn comes, so that the threads end together.
        looks_ahead = start + 2 * (n_tasks - 1) * block_rows < count.n_rows - block_rows
        next_start = claim(&count.n_claimed, block_rows) if looks_ahead else count.n_rows
        n_next, next_rows = min(count.n_rows - next_start, block_rows), count.rows + min(next_start, count.n_rows)
        if channels.gather == NULL:
            count_bands(count.matrix, channels, count.rows, start, start + n, 1, part, next_rows, n_next, scratch)
        else:
            channels.gather(channels.source, count.rows + start, n, &tile_scratch, &tile)
            count_bands(count.matrix, &tile, count.rows + start, 0, n, 1, part, next_rows, n_next, tile_scratch)
        poll(scratch, n * row_cells * (1 if channels.by_class else channels.n - 1))
        start = next_start if looks_ahead else claim(&count.n_claimed, block_rows)
    return 0


cdef int count_node(
    const BinMatrix* matrix, const Channels* channels, const row_t* rows, int64_t n_rows, int64_t min_task_rows,
    HistogramPool* pool, Scratch scratch, StoredHistogram* stored
) except -1 nogil:
    """Give a node a stored histogram of its rows, which the caller owns even after an error."""
    cdef int64_t i, n_tasks = max(1, min(count_tasks(scratch, n_rows * matrix.n_features), n_rows // min_task_rows))
    cdef StoredHistogram* parts = <StoredHistogram*>take_zeros(&scratch, n_tasks * sizeof(StoredHistogram))
    cdef Count count = Count(matrix, channels, rows, n_rows, parts, 0)
    take_histogram(pool, stored)
    parts[0] = stored[0]
    try:
        for i in range(1, n_tasks):
            take_histogram(pool, &parts[i])
        run_tasks(count_block, &count, scratch, n_tasks)
        for i in range(1, n_tasks):
            combine_stored(matrix, channels, parts[0], parts[i], False)
    finally:
        for i in range(1, n_tasks):
            free(parts[i].cells)
    return 0


cdef int take_histogram(HistogramPool* pool, StoredHistogram* stored) except -1 nogil:
    stored.layout = pool.layout
    if pool.spare.size == 0:
        stored.cells = <char*>allocate(stored_bytes(pool.layout))
    else:
        pool.spare.size -= sizeof(char*)
        stored.cells = (<char**>(pool.spare.block + pool.spare.size))[0]
    return 0


cdef int return_histogram(HistogramPool* pool, StoredHistogram* stored) except -1 nogil:
    """Take over its cells, if it has any."""
    if stored.cells == NULL:
        return 0
    if pool.spare.size < MAX_SPARE_HISTOGRAMS * sizeof(char*):
        (<char**>append(&pool.spare, sizeof(char*)))[0] = stored.cells
    else:
        free(stored.cells)
    stored.cells = NULL
    return 0


cdef void release_pool(HistogramPool* pool) noexcept nogil:
    cdef size_t i
    for i in range(pool.spare.size // sizeof(char*)):
        free((<char**>pool.spare.block)[i])
    release(&pool.spare)

"""The values behind a node's codes: a coarse group's come from the table itself, and others from their bins."""

from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.columns cimport read_cells
from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.sorting cimport sort_binned, sort_by_key
from fasttree._kernels.base.structs cimport NARROW_CODES, PREFETCH_ROWS, merges_values, narrow_codes


cdef double value_at(const Job* job, int64_t feature, row_t row) noexcept nogil:
    cdef double value
    if job.origins != NULL:
        row = job.origins[row]
    read_cells(&job.sources[feature], &row, 0, 1, &value)
    return value


cdef int read_source(
    const Job* job, int64_t feature, const row_t* rows, Scratch* scratch, Found* found
) except -1 nogil:
    cdef row_t* origins = <row_t*>reserve(&scratch.found_rows, found.n * sizeof(row_t))
    cdef double* values = <double*>reserve(&scratch.found_values, found.n * sizeof(double))
    cdef int64_t i
    cdef row_t row
    for i in range(found.n):
        row = rows[i if found.positions == NULL else found.positions[i]]
        origins[i] = row if job.origins == NULL else job.origins[row]
    read_cells(&job.sources[feature], origins, 0, found.n, values)
    found.values = values
    return 0


cdef int read_bins(
    const Job* job,
    const Group* group,
    int lane,
    const row_t* rows,
    int64_t n_rows,
    const uint8_t* open_lanes,
    Scratch* scratch,
    Found* found,
) except -1 nogil:
    """The rows of a coarse feature that are in the bins for which open_lanes[bin] has its lane's bit."""
    cdef uint32_t* positions = <uint32_t*>reserve(&scratch.found_positions, n_rows * sizeof(uint32_t))
    cdef uint8_t is_open[NARROW_CODES]
    cdef int64_t i, row_bytes, n = 0
    cdef const uint8_t* column = narrow_codes(group, lane, &row_bytes)
    for i in range(NARROW_CODES):
        is_open[i] = open_lanes[i] >> lane & 1
    for i in range(n_rows):
        if i + 2 * PREFETCH_ROWS < n_rows:
            prefetch(column + rows[i + 2 * PREFETCH_ROWS] * row_bytes)
        positions[n] = i
        n += is_open[column[rows[i] * row_bytes]]

    cdef uint8_t* codes = <uint8_t*>reserve(&scratch.found_codes, n)
    for i in range(n):
        codes[i] = column[rows[positions[i]] * row_bytes]
    found[0] = Found(n, positions, codes, NULL)
    return read_source(job, group.features[lane], rows, scratch, found)


cdef int read_narrow_codes(
    const Group* group, int lane, const row_t* rows, int64_t n_rows, Scratch* scratch, Found* found
) except -1 nogil:
    """All the rows of a feature, as yet without their values."""
    cdef uint8_t* codes = NULL
    cdef int64_t i, row_bytes
    cdef const uint8_t* column = narrow_codes(group, lane, &row_bytes)
    if not group.is_wide:
        codes = <uint8_t*>reserve(&scratch.found_codes, n_rows)
        for i in range(n_rows):
            codes[i] = column[rows[i] * row_bytes]
    found[0] = Found(n_rows, NULL, codes, NULL)
    return 0


cdef int read_bin_tops(const Group* group, int lane, const row_t* rows, Scratch* scratch, Found* found) except -1 nogil:
    """Give each of read_narrow_codes' rows the highest value of its bin."""
    cdef const double* highest = group.highest + group.first_bins[lane]
    cdef double* values = <double*>reserve(&scratch.found_values, found.n * sizeof(double))
    cdef const uint8_t* codes = found.codes
    cdef int64_t i, code, n_bins = group.n_bins[lane]
    for i in range(found.n):
        code = (<const uint32_t*>(group.codes + rows[i] * group.row_bytes))[lane] if codes == NULL else codes[i]
        values[i] = highest[code] if code < n_bins else NAN
    found.values = values
    return 0


cdef int read_lane(
    const Job* job, const Group* group, int lane, const row_t* rows, int64_t n_rows, Scratch* scratch, Found* found
) except -1 nogil:
    """All the rows of a numeric feature. Unless it is coarse, a value is the highest of its bin."""
    read_narrow_codes(group, lane, rows, n_rows, scratch, found)
    if group.is_coarse:
        return read_source(job, group.features[lane], rows, scratch, found)
    return read_bin_tops(group, lane, rows, scratch, found)


cdef Keyed* sort_found(const Found* found, Scratch* scratch, int64_t* n_known) except NULL nogil:
    """Values with their positions, in order. The missing ones follow the first n_known."""
    cdef Keyed* items = <Keyed*>reserve(&scratch.sorted_values, 2 * found.n * sizeof(Keyed))
    cdef int64_t i, n = 0
    if found.codes != NULL:
        n_known[0] = sort_binned(found.values, found.codes, found.positions, found.n, items, items + found.n)
        return items
    for i in range(found.n):
        items[found.n - 1 - (i - n) if isnan(found.values[i]) else n] = Keyed(found.values[i], i)
        n += not isnan(found.values[i])
    sort_by_key(items, items + found.n, n)
    n_known[0] = n
    return items


cdef void cut_at(const Group* group, double threshold, Split* split) noexcept nogil:
    """Make the split send left those of read_lane's values that are not above the threshold."""
    cdef const double* highest = group.highest + group.first_bins[split.lane]
    cdef int64_t middle, n_left = 0, most = group.n_bins[split.lane]
    while n_left < most:
        middle = (n_left + most) // 2
        if highest[middle] <= threshold:
            n_left = middle + 1
        else:
            most = middle
    split.code = min(n_left, group.n_bins[split.lane] - 1) if group.is_coarse else n_left - 1
    split.threshold, split.cuts_bin = threshold, group.is_coarse


cdef int place_threshold(
    const Job* job, const Node* node, uint32_t next_code, Scratch* scratch, double* threshold
) except -1 nogil:
    """The threshold of a numeric split, given the lowest code that it sends right."""
    cdef const Split* split = &node.split
    cdef const Group* group = &job.groups[split.group]
    cdef uint8_t open_lanes[NARROW_CODES]
    cdef Found found
    cdef int64_t i
    threshold[0] = split.threshold
    if split.cuts_bin:
        return 0
    if next_code >= <uint32_t>group.n_bins[split.lane]:  # Only missing values go right.
        threshold[0] = INFINITY
        return 0

    cdef double low = group.highest[group.first_bins[split.lane] + split.code]
    cdef double high = group.lowest[group.first_bins[split.lane] + next_code]
    if group.is_coarse and not job.bins_choose_feature and (
        merges_values(group, split.lane, split.code) or merges_values(group, split.lane, next_code)
    ):
        memset(open_lanes, 0, sizeof(open_lanes))
        open_lanes[split.code] = open_lanes[next_code] = 1 << split.lane
        read_bins(job, group, split.lane, job.rows + node.start, node.stop - node.start, open_lanes, scratch, &found)
        low, high = -INFINITY, INFINITY
        for i in range(found.n):
            if found.codes[i] == split.code:
                low = max(low, found.values[i])
            else:
                high = min(high, found.values[i])
    if not low <= split.threshold < high:
        threshold[0] = midway(low, high)
    return 0

"""Read one feature in some rows: its codes, and the values behind them.

A coarse group's values come from the table itself, and those of the others from their bins.
"""

from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memset

from fasttree._kernels.bins.matrix cimport codes_by_row, group_of, lane_of
from fasttree._kernels.common.columns cimport read_cells
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.masks cimport MASK_ROWS, first_row, mask_t, rows_equal
from fasttree._kernels.common.sorting cimport sort_binned, sort_by_key
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, PREFETCH_ROWS, code_t
from fasttree._kernels.common.workspace cimport take


cdef double value_at(const BinMatrix* matrix, int64_t feature, row_t row) noexcept nogil:
    cdef double value
    if matrix.origins != NULL:
        row = matrix.origins[row]
    read_cells(&matrix.sources[feature], &row, 0, 1, &value)
    return value


cdef inline void fetch_codes(
    const code_t* codes, int64_t row_bytes, const row_t* rows, int64_t n, uint32_t* out
) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        prefetch(<const char*>codes + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        out[i] = (<const code_t*>(<const char*>codes + rows[i] * row_bytes))[0]


cdef void read_codes(const FeatureGroup* group, int lane, const row_t* rows, int64_t n, uint32_t* codes) noexcept nogil:
    """By rows, so that the group's other features are then in cache."""
    if group.is_wide:
        fetch_codes(<uint32_t*>codes_by_row(group, lane), group.row_bytes, rows, n, codes)
    else:
        fetch_codes(<uint8_t*>codes_by_row(group, lane), group.row_bytes, rows, n, codes)


cdef int read_narrow_codes(
    const FeatureGroup* group, int lane, const row_t* rows, int64_t n, Scratch* scratch, FeatureValues* found
) except -1 nogil:
    """All the rows, as yet without their values."""
    cdef uint8_t* codes = NULL
    cdef int64_t i, row_bytes
    cdef const uint8_t* column = closest_codes(group, lane, &row_bytes)
    if not group.is_wide:
        codes = <uint8_t*>take(scratch, n)
        for i in range(n):
            codes[i] = column[rows[i] * row_bytes]
    found[0] = FeatureValues(n, NULL, codes, NULL)
    return 0


cdef int read_true_values(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, Scratch* scratch, FeatureValues* found
) except -1 nogil:
    """Give the found rows of a coarse feature their values."""
    cdef row_t* origins = <row_t*>take(scratch, found.n * sizeof(row_t))
    cdef double* values = <double*>take(scratch, found.n * sizeof(double))
    cdef int64_t i
    cdef row_t row
    for i in range(found.n):
        row = rows[i if found.positions == NULL else found.positions[i]]
        origins[i] = row if matrix.origins == NULL else matrix.origins[row]
    read_cells(&matrix.sources[feature], origins, 0, found.n, values)
    found.values = values
    return 0


cdef int read_bin_tops(
    const FeatureGroup* group, int lane, const row_t* rows, Scratch* scratch, FeatureValues* found
) except -1 nogil:
    """Give each of read_narrow_codes' rows the highest value of its bin."""
    cdef const double* highest = group.highest + group.first_bins[lane]
    cdef double* values = <double*>take(scratch, found.n * sizeof(double))
    cdef const uint8_t* codes = found.codes
    cdef int64_t i, code, n_bins = group.n_bins[lane]
    for i in range(found.n):
        code = (<const uint32_t*>(group.codes + rows[i] * group.row_bytes))[lane] if codes == NULL else codes[i]
        values[i] = highest[code] if code < n_bins else NAN
    found.values = values
    return 0


cdef int read_feature(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n, Scratch* scratch, FeatureValues* found
) except -1 nogil:
    """All the rows. Unless the feature is coarse, a value is the highest of its bin."""
    cdef const FeatureGroup* group = group_of(matrix, feature)
    read_narrow_codes(group, lane_of(matrix, feature), rows, n, scratch, found)
    if group.is_coarse:
        return read_true_values(matrix, feature, rows, scratch, found)
    return read_bin_tops(group, lane_of(matrix, feature), rows, scratch, found)


cdef inline int read_positions(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, const uint32_t* positions, int64_t n,
    Scratch* scratch, FeatureValues* found
) except -1 nogil:
    cdef uint8_t* codes = <uint8_t*>take(scratch, n)
    cdef int64_t i, row_bytes
    cdef const uint8_t* column = closest_codes(group_of(matrix, feature), lane_of(matrix, feature), &row_bytes)
    for i in range(n):
        codes[i] = column[rows[positions[i]] * row_bytes]
    found[0] = FeatureValues(n, positions, codes, NULL)
    return read_true_values(matrix, feature, rows, scratch, found)


cdef inline uint8_t* take_marks(Scratch* scratch, int64_t n) except NULL nogil:
    """A byte for each of n rows, and zeros to fill the last mask."""
    cdef uint8_t* marks = <uint8_t*>take(scratch, n + MASK_ROWS)
    memset(marks + n, 0, MASK_ROWS)
    return marks


cdef int64_t list_marked(const uint8_t* marks, int64_t n_rows, uint32_t* positions) noexcept nogil:
    """Marking and listing are two passes, so that no read of a code waits to learn where the last row was stored."""
    cdef int64_t first = 0, n = 0
    cdef mask_t marked
    while first < n_rows:
        marked = ~rows_equal(marks + first, 0)
        while marked:
            positions[n], n = first + first_row(marked), n + 1
            marked &= marked - 1
        first += MASK_ROWS
    return n


cdef int read_open_bins(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n_rows, const uint8_t* open_lanes,
    Scratch* scratch, FeatureValues* found
) except -1 nogil:
    """The rows of a coarse feature that are in the bins for which open_lanes[bin] has its lane's bit."""
    cdef uint32_t* positions = <uint32_t*>take(scratch, n_rows * sizeof(uint32_t))
    cdef uint8_t* marks = take_marks(scratch, n_rows)
    cdef int64_t i, row_bytes
    cdef int lane = lane_of(matrix, feature)
    cdef const uint8_t* column = closest_codes(group_of(matrix, feature), lane, &row_bytes)
    cdef uint8_t is_open[NARROW_CODES]
    for i in range(NARROW_CODES):
        is_open[i] = open_lanes[i] & 1 << lane
    for i in range(n_rows):
        marks[i] = is_open[column[rows[i] * row_bytes]]
    return read_positions(matrix, feature, rows, positions, list_marked(marks, n_rows, positions), scratch, found)


cdef int find_open_rows(
    const FeatureGroup* group, const row_t* rows, int64_t n_rows, const uint8_t* open_lanes, Scratch* scratch,
    OpenRows* found
) except -1 nogil:
    """One pass for all of a coarse group's features. Under gain ratio, each has its outer bins open at every node."""
    cdef uint32_t* positions = <uint32_t*>take(scratch, n_rows * sizeof(uint32_t))
    cdef uint8_t* lanes = take_marks(scratch, n_rows)
    cdef uint8_t own_bits[LANES][NARROW_CODES]
    cdef const uint8_t* table = group.codes
    cdef const uint8_t* codes
    cdef int64_t i, lane, row_bytes = group.row_bytes
    cdef uint8_t bits
    for lane in range(LANES):
        for i in range(NARROW_CODES):
            own_bits[lane][i] = open_lanes[i] & 1 << lane
    for i in range(n_rows):
        if i + PREFETCH_ROWS < n_rows:
            prefetch(table + rows[i + PREFETCH_ROWS] * row_bytes)
        codes, bits = table + rows[i] * row_bytes, 0
        for lane in range(LANES):
            bits |= own_bits[lane][codes[lane]]
        lanes[i] = bits
    found[0] = OpenRows(list_marked(lanes, n_rows, positions), positions, lanes)
    for i in range(found.n):
        lanes[i] = lanes[positions[i]]
    return 0


cdef int read_open_rows(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, const OpenRows* open_rows, Scratch* scratch,
    FeatureValues* found
) except -1 nogil:
    """As read_open_bins, from those of the feature's group."""
    cdef OpenRows among = open_rows[0]
    cdef uint32_t* positions = <uint32_t*>take(scratch, among.n * sizeof(uint32_t))
    cdef int64_t i, n = 0, lane = lane_of(matrix, feature)
    for i in range(among.n):
        positions[n] = among.positions[i]
        n += among.lanes[i] >> lane & 1
    return read_positions(matrix, feature, rows, positions, n, scratch, found)


cdef Keyed* sort_by_value(const FeatureValues* found, Scratch* scratch, int64_t* n_known) except NULL nogil:
    """Values with their positions, in order. The missing ones follow the first n_known."""
    cdef Keyed* items = <Keyed*>take(scratch, found.n * sizeof(Keyed))
    cdef Scratch own = scratch[0]
    cdef Keyed* spare = <Keyed*>take(&own, found.n * sizeof(Keyed))
    cdef int64_t i, n = 0
    if found.codes != NULL:
        n_known[0] = sort_binned(found.values, found.codes, found.positions, found.n, items, spare)
        return items
    for i in range(found.n):
        items[found.n - 1 - (i - n) if isnan(found.values[i]) else n] = Keyed(found.values[i], i)
        n += not isnan(found.values[i])
    sort_by_key(items, spare, n)
    n_known[0] = n
    return items


cdef int bin_feature(
    const BinMatrix* copy, FeatureGroup* group, int lane, const row_t* rows, double* values, Scratch scratch
) except -1 nogil:
    cdef int64_t i, n_known, rank = 0, n = copy.n_rows, row_bytes = group.row_bytes
    cdef uint8_t* codes = <uint8_t*>group.codes + lane
    cdef FeatureValues found
    read_feature(copy, group.features[lane], rows, n, &scratch, &found)
    cdef const Keyed* items = sort_by_value(&found, &scratch, &n_known)
    values[0] = items[0].key if n_known else -INFINITY
    for i in range(n_known):
        rank += items[i].key != values[rank]
        values[rank], codes[items[i].index * row_bytes] = items[i].key, rank
    for i in range(n_known, n):
        codes[items[i].index * row_bytes] = rank + 1
    group.first_bins[lane], group.n_bins[lane] = lane * n, rank + 1
    group.n_codes = max(group.n_codes, rank + 1 + (n_known < n))
    group.has_missing |= n_known < n
    return 0


cdef int bin_exactly(BinMatrix* copy, const row_t* rows, Scratch* scratch) except -1 nogil:
    """Give each value in the coarse groups a bin of its own. `rows` lists all of a copy of under NARROW_CODES rows."""
    cdef int64_t g, i, lane, n = copy.n_rows
    cdef FeatureGroup* group
    cdef double* values
    for g in range(copy.n_groups):
        group = <FeatureGroup*>&copy.groups[g]
        if not group.is_coarse:
            continue
        values = <double*>take(scratch, LANES * n * sizeof(double))
        group.n_codes, group.has_missing = 0, False
        for lane in range(group.n_lanes):
            bin_feature(copy, group, lane, rows, values + lane * n, scratch[0])
        for lane in range(group.n_lanes, LANES):
            group.n_bins[lane] = 1
            for i in range(n):
                (<uint8_t*>group.codes)[i * group.row_bytes + lane] = 0
        group.is_coarse, group.lowest, group.highest = False, values, values
    copy.has_coarse_groups = False
    return 0

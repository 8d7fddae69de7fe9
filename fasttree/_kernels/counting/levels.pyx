"""One feature's histogram in a node, with nothing but the occupied bins."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve, reserve_zeros
from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.sorting cimport Keyed, sort_by_high_half
from fasttree._kernels.base.structs cimport COUNTS, LANES, PREFETCH_ROWS, Layer, codes_by_row, plane, read_sums
from fasttree._kernels.counting.histogram cimport stored_planes
from fasttree._kernels.counting.values cimport Found, read_lane, sort_found
from fasttree._kernels.search.criteria cimport rows_in


cdef int read_planes(
    const Tally* tally, const Planes* planes, int lane, int64_t n_codes, Scratch* scratch, Levels* levels
) except -1 nogil:
    cdef uint32_t* codes = <uint32_t*>levels.codes
    cdef int64_t code, n = 0
    levels.sums = <double*>reserve(&scratch.level_sums, n_codes * tally.n_layers * sizeof(double))
    for code in range(n_codes):
        read_sums(tally, planes, code * LANES + lane, sums_of(tally, levels, n))
        codes[n] = code
        n += rows_in(tally, sums_of(tally, levels, n)) > 0
    levels.n = n
    return 0


cdef int add_up_rows(const Tally* tally, Scratch* scratch, Levels* levels) except -1 nogil:
    cdef int64_t i, k, n_layers = tally.n_layers
    cdef double* sums = <double*>reserve(&scratch.level_sums, levels.n * n_layers * sizeof(double))
    cdef const uint32_t* row_levels = levels.row_levels
    cdef const Layer* layer
    levels.sums = <double*>memset(sums, 0, levels.n * n_layers * sizeof(double))
    for k in range(n_layers):
        layer = &tally.layers[k]
        for i in range(layer.start, layer.stop):
            sums[row_levels[i] * n_layers + k] += 1 if layer.values == NULL else layer.values[i]
    return 0


cdef int read_codes(const Tally* tally, const Group* group, int lane, Scratch* scratch, Levels* levels) except -1 nogil:
    """Takes time by the node's rows, however many levels the column has."""
    # For each code, whether it is present, and then its place among those that are. All zero between calls.
    cdef int32_t* places = <int32_t*>reserve_zeros(&scratch.level_places, group.n_codes * sizeof(int32_t))
    cdef uint32_t* row_codes = <uint32_t*>reserve(&scratch.packed, tally.n_rows * sizeof(uint32_t))
    cdef uint64_t* items = <uint64_t*>reserve(
        &scratch.items, 2 * (min(group.n_codes, tally.n_rows) + 1) * sizeof(uint64_t)
    )
    cdef uint32_t* codes = <uint32_t*>levels.codes
    cdef int64_t i, n = 0, row_bytes = group.row_bytes
    cdef const uint8_t* column = codes_by_row(group, lane)
    cdef const uint8_t* cell

    for i in range(tally.n_rows):
        prefetch(column + tally.rows[min(i + PREFETCH_ROWS, tally.n_rows - 1)] * row_bytes)
        cell = column + tally.rows[i] * row_bytes
        row_codes[i] = (<const uint32_t*>cell)[0] if group.is_wide else cell[0]
        items[n] = <uint64_t>row_codes[i] << 32
        n += places[row_codes[i]] == 0
        places[row_codes[i]] = 1
    sort_by_high_half(items, items + n, n)
    for i in range(n):
        codes[i] = items[i] >> 32
        places[codes[i]] = i
    for i in range(tally.n_rows):
        row_codes[i] = places[row_codes[i]]
    for i in range(n):
        places[codes[i]] = 0
    levels.n, levels.row_levels = n, row_codes
    return add_up_rows(tally, scratch, levels)


cdef int read_values(
    const Job* job, const Tally* tally, const Group* group, int lane, Scratch* scratch, Levels* levels
) except -1 nogil:
    cdef uint32_t* row_levels = <uint32_t*>reserve(&scratch.packed, tally.n_rows * sizeof(uint32_t))
    cdef double* values = <double*>reserve(&scratch.level_values, 2 * tally.n_rows * sizeof(double))
    cdef int64_t i, n_known, level = 0
    cdef Found found
    read_lane(job, group, lane, tally.rows, tally.n_rows, scratch, &found)
    cdef const Keyed* items = sort_found(&found, scratch, &n_known)
    levels.codes, levels.lowest, levels.highest = NULL, values, values + tally.n_rows
    for i in range(n_known):
        level += i > 0 and items[i].key != items[i - 1].key
        levels.lowest[level] = levels.highest[level] = items[i].key
        row_levels[items[i].index] = level
    level += n_known > 0
    for i in range(n_known, tally.n_rows):
        row_levels[items[i].index] = level
    levels.has_missing = n_known < tally.n_rows
    levels.n, levels.row_levels = level + levels.has_missing, row_levels
    return add_up_rows(tally, scratch, levels)


cdef int gather_levels(
    const Job* job, const Tally* tally, const Group* group, const Planes* planes, int lane, Scratch* scratch,
    Levels* levels
) except -1 nogil:
    """`planes` is the group's histogram, or NULL. The outputs are left for the search to reserve."""
    if group.is_coarse:
        return read_values(job, tally, group, lane, scratch, levels)
    cdef int64_t i, bin, n_codes = min(group.n_bins[lane] + 1, group.n_codes)
    levels.codes = <uint32_t*>reserve(&scratch.level_codes, (min(n_codes, tally.n_rows) + 1) * sizeof(uint32_t))
    if planes != NULL and (n_codes < tally.n_rows or tally.rows == NULL):
        read_planes(tally, planes, lane, n_codes, scratch, levels)
    else:
        read_codes(tally, group, lane, scratch, levels)
    levels.has_missing = levels.codes[levels.n - 1] == <uint32_t>group.n_bins[lane]
    if not group.is_categorical:
        levels.lowest = <double*>reserve(&scratch.level_values, 2 * levels.n * sizeof(double))
        levels.highest = levels.lowest + levels.n
        for i in range(levels.n - levels.has_missing):
            bin = group.first_bins[lane] + levels.codes[i]
            levels.lowest[i], levels.highest[i] = group.lowest[bin], group.highest[bin]
    return 0


cdef bint has_one_level(const Job* job, const Tally* tally, const Group* group, int lane) noexcept nogil:
    """By the node's stored histogram."""
    cdef Planes planes = stored_planes(job, group, tally.node.histogram)
    cdef int64_t k, code = 0, n_rows = 0
    while n_rows == 0:
        for k in range(tally.n_layers if tally.kind == COUNTS else 1):
            n_rows += (<const int32_t*>plane(&planes, &tally.layers[k]))[code * LANES + lane]
        code += 1
    return n_rows == tally.n_rows

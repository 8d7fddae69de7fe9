"""The best split in a group of categorical features: gather each one's levels, for subsets.pyx to divide."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.absolute cimport best_absolute_levels
from fasttree._kernels.buffers cimport allocate, reserve, reserve_zeros
from fasttree._kernels.criteria cimport beats, no_split, rows_in, tie_order
from fasttree._kernels.draws cimport draw_levels
from fasttree._kernels.histogram cimport count_group
from fasttree._kernels.sorting cimport sort_by_high_half
from fasttree._kernels.structs cimport ABSOLUTE, LANES, Layer, rank_in_play, read_sums
from fasttree._kernels.subsets cimport Levels, best_single, best_subset


cdef int64_t levels_from_planes(
    const Tally* tally, const Planes* planes, int lane, int64_t n_codes, uint32_t* codes, Scratch* scratch
) except -1 nogil:
    cdef double* sums = <double*>reserve(
        &scratch.level_sums, (min(n_codes, tally.n_rows) + 1) * tally.n_layers * sizeof(double)
    )
    cdef int64_t code, n = 0
    for code in range(n_codes):
        read_sums(tally, planes, code * LANES + lane, sums + n * tally.n_layers)
        codes[n] = code
        n += rows_in(tally, sums + n * tally.n_layers) > 0
    return n


cdef int64_t levels_from_rows(
    const Tally* tally, const Group* group, int lane, uint32_t* codes, Scratch* scratch
) except -1 nogil:
    """Takes time by the node's rows, however many levels the column has. Leaves each row's in scratch.packed."""
    # For each code, whether it is present, and then its place among those that are. All zero between calls.
    cdef int32_t* places = <int32_t*>reserve_zeros(&scratch.level_places, group.n_codes * sizeof(int32_t))
    cdef uint32_t* row_codes = <uint32_t*>reserve(&scratch.packed, tally.n_rows * sizeof(uint32_t))
    cdef uint64_t* items = <uint64_t*>reserve(
        &scratch.items, 2 * (min(group.n_codes, tally.n_rows) + 1) * sizeof(uint64_t)
    )
    cdef const uint8_t* row
    cdef const Layer* layer
    cdef int64_t i, k, n = 0, n_layers = tally.n_layers

    for i in range(tally.n_rows):
        row = group.codes + tally.rows[i] * group.row_bytes
        row_codes[i] = (<const uint32_t*>row)[lane] if group.is_wide else row[lane]
        items[n] = <uint64_t>row_codes[i] << 32
        n += places[row_codes[i]] == 0
        places[row_codes[i]] = 1
    sort_by_high_half(items, items + n, n)
    for i in range(n):
        codes[i] = items[i] >> 32
        places[codes[i]] = i
    for i in range(tally.n_rows):
        row_codes[i] = places[row_codes[i]]

    cdef double* sums = <double*>reserve(&scratch.level_sums, n * n_layers * sizeof(double))
    memset(sums, 0, n * n_layers * sizeof(double))
    for k in range(n_layers):
        layer = &tally.layers[k]
        for i in range(layer.start, layer.stop):
            sums[row_codes[i] * n_layers + k] += 1 if layer.values == NULL else layer.values[i]
    for i in range(n):
        places[codes[i]] = 0
    return n


cdef double search_lane(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* planes,
    int lane,
    double to_beat,
    Scratch* scratch,
    Levels* levels,
) except -2 nogil:
    cdef int64_t n_codes = min(group.n_bins[lane] + 1, group.n_codes)
    cdef uint32_t* codes = <uint32_t*>reserve(&scratch.level_codes, n_codes * sizeof(uint32_t))
    if planes != NULL and n_codes < tally.n_rows:
        levels.n = levels_from_planes(tally, planes, lane, n_codes, codes, scratch)
    else:
        levels.n = levels_from_rows(tally, group, lane, codes, scratch)
    if levels.n < 2:
        return -1
    levels.codes = codes
    levels.sums = <double*>reserve(&scratch.level_sums, 0)
    levels.row_levels = <uint32_t*>reserve(&scratch.packed, 0)
    levels.has_missing = codes[levels.n - 1] == <uint32_t>group.n_bins[lane]
    levels.sides = <uint8_t*>reserve(&scratch.level_sides, levels.n)
    if job.is_random:
        return draw_levels(job, tally, group.features[lane], levels, scratch)
    if tally.criterion == ABSOLUTE:
        return best_absolute_levels(tally, levels, job.one_vs_rest, scratch)
    return best_single(tally, levels, scratch) if job.one_vs_rest else best_subset(tally, levels, to_beat, scratch)


cdef int search_categories(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil:
    """Find the group's best split. It may be left out if it cannot beat `rival`."""
    cdef Split split = no_split()
    cdef Planes counted
    cdef Levels levels
    cdef int32_t rank
    cdef int lane

    best[0] = split
    for lane in range(group.n_lanes):
        rank = rank_in_play(tally, group.features[lane])
        split.lane, split.order = lane, tie_order(rank, 0, False)
        if rank < 0 or (rival.gain >= tally.unbeatable and rival.order < split.order):
            continue
        if stored == NULL and tally.criterion != ABSOLUTE and tally.n_rows >= group.n_codes * tally.n_layers:
            count_group(tally, group, &scratch.running, &counted)
            stored = &counted
        split.gain = search_lane(
            job, tally, group, stored, lane, max(rival.gain, best.gain) - tally.screen_error, scratch, &levels
        )
        if beats(tally, &split, best):
            best[0] = split
    return 0


cdef int list_levels(
    const Job* job, const Tally* tally, const Planes* stored, Scratch* scratch, Node* node
) except -1 nogil:
    """Search the winning feature again, to write out its levels. The first level goes left."""
    cdef Levels levels
    cdef double left_rows = 0
    cdef int64_t i
    search_lane(job, tally, &job.groups[node.split.group], stored, node.split.lane, -1, scratch, &levels)
    for i in range(levels.n):
        if levels.sides[i] == levels.sides[0]:
            left_rows += rows_in(tally, levels.sums + i * tally.n_layers)

    node.split.saw_missing = levels.has_missing
    if levels.has_missing:
        node.split.missing_left = levels.sides[levels.n - 1] == levels.sides[0]
    else:
        node.split.missing_left = 2 * left_rows > tally.n_rows
    node.levels = <uint32_t*>allocate(levels.n * sizeof(uint32_t))
    node.n_levels = 0
    for i in range(levels.n):
        if (levels.sides[i] == levels.sides[0]) != node.split.missing_left:
            node.levels[node.n_levels] = levels.codes[i]
            node.n_levels += 1
    return 0

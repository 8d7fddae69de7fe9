"""The best threshold in a group of numeric features.

Running sums at every cut come from a histogram, from comparing rows, or from sorting them, whichever is
cheapest for the node. The sums are exact, so that choice never changes the answer.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.pulse cimport enter_stage
from fasttree._kernels.base.sorting cimport sort_by_high_half
from fasttree._kernels.base.structs cimport (
    COUNTING,
    COUNTS,
    LANES,
    MEANS,
    SCORING,
    SLOT_BYTES,
    SQUARES,
    WEIGHTS,
    padded,
)
from fasttree._kernels.counting.histogram cimport clear_planes, count_group, reserve_planes
from fasttree._kernels.search.contest cimport (
    Contest,
    Cuts,
    close_contest,
    enter_cuts,
    note_known,
    note_missing,
    open_contest,
)
from fasttree._kernels.vector.dispatch cimport vector


cdef enum Method:
    CHEAPEST
    HISTOGRAM
    COMPARISON
    SORTING

cdef enum:
    # Distinct values that sorted rows are screened in at a time, so that their planes stay in cache.
    CHUNK_CUTS = 256
    # The most bins times slots of scratch planes that a wide group may ask for.
    MAX_PLANE_BINS = 1 << 20

# Rough cycles per group of eight features. benchmarks/test_kernels.py times each method.
cdef double PACK_COST = 2  # Per row.
cdef double COMPARE_COST = 0.55  # Per row and cut, for counts.
cdef double COMPARE_REAL_COST = 2  # The same for each real layer.
cdef double COUNT_COST = 10  # Per row and layer.
cdef double SORT_COST = 150  # Per row.
cdef double SCREEN_COST = 3  # Per cut and scored layer.
cdef double SCREEN_LOG_COST = 12
cdef double SHORT_SCREEN_COST = 5  # Per cut, for Gini on two classes.

cdef Method forced_method = CHEAPEST


def force_method(name):
    """Make every node use one method, for tests and benchmarks; None goes back to the cheapest."""
    global forced_method
    forced_method = {None: CHEAPEST, "histogram": HISTOGRAM, "comparison": COMPARISON, "sorting": SORTING}[name]


cdef inline int try_side(
    Contest* contest, const Planes* source, const Planes* running, const uint32_t* codes, int64_t n, bint missing_left
) except -1 nogil:
    cdef Cuts cuts = Cuts(source, running, n, codes, missing_left, NULL, 0)
    enter_stage(contest.scratch, SCORING)
    return enter_cuts(contest, &cuts)


cdef int try_cuts(Contest* contest, const Planes* running, const uint32_t* cuts, int64_t n_cuts) except -1 nogil:
    """Try missing values on the right, which at the last cut leaves them alone, and then on the left."""
    try_side(contest, NULL, running, cuts, n_cuts, False)
    if contest.lanes_with_missing:
        vector.add_missing(contest.tally, &contest.known, n_cuts, running)
        try_side(contest, NULL, running, cuts, n_cuts, True)
    return 0


cdef int by_histogram(Contest* contest, const Planes* stored) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef const Group* group = contest.group
    cdef Planes running

    if stored == NULL:
        count_group(tally, group, &contest.scratch.running, &running)
        stored = &running
    else:
        reserve_planes(tally, group.n_codes, &contest.scratch.running, &running)
    enter_stage(contest.scratch, SCORING)
    if not group.has_missing:
        return try_side(contest, stored, &running, NULL, group.n_codes, False)

    vector.accumulate(tally, stored, NULL, group.n_codes, &running)
    note_known(contest, &running)
    return try_cuts(contest, &running, NULL, group.n_codes)


cdef const uint32_t* pack_rows(Contest* contest) except NULL nogil:
    """Copy the node's codes together, and find its missing values from them."""
    cdef const Tally* tally = contest.tally
    cdef uint32_t* packed = <uint32_t*>reserve(&contest.scratch.packed, padded(tally.n_rows) * SLOT_BYTES)
    cdef uint32_t* last_bins
    cdef int lane
    vector.pack(tally, contest.group, packed)
    if contest.group.has_missing:
        last_bins = <uint32_t*>reserve(&contest.scratch.cuts, padded(1) * SLOT_BYTES)
        for lane in range(LANES):
            last_bins[lane] = contest.group.n_bins[lane] - 1
        reserve_planes(tally, 1, &contest.scratch.known, &contest.known)
        vector.compare(tally, packed, last_bins, 1, &contest.known)
        note_missing(contest)
    return packed


cdef int by_comparison(Contest* contest) except -1 nogil:
    """The cuts are the rows' own codes or, where those are fewer, all the codes."""
    cdef const Tally* tally = contest.tally
    cdef const uint32_t* packed = pack_rows(contest)
    cdef uint32_t* cuts = <uint32_t*>packed
    cdef int64_t i, n_cuts = min(tally.n_rows, contest.group.n_codes)
    cdef Planes running
    if n_cuts < tally.n_rows:
        cuts = <uint32_t*>reserve(&contest.scratch.cuts, padded(n_cuts) * SLOT_BYTES)
        for i in range(n_cuts * LANES):
            cuts[i] = i // LANES
    reserve_planes(tally, n_cuts, &contest.scratch.running, &running)
    vector.compare(tally, packed, cuts, n_cuts, &running)
    return try_cuts(contest, &running, cuts, n_cuts)


cdef int64_t fill_chunk(
    const Tally* tally,
    const uint64_t* items,
    const int32_t* layer_of,
    int64_t* cursor,
    int lane,
    const Planes* planes,
    uint32_t* cuts,
) noexcept nogil:
    """Count one lane's sorted rows from `cursor` on, a bin per distinct code. Return the bins used."""
    cdef int32_t* counts = <int32_t*>planes.cells + lane
    cdef double* sums = <double*>(planes.cells + planes.stride * SLOT_BYTES) + lane
    cdef const double* values = tally.layers[tally.first_scored].values
    cdef int64_t k, i = cursor[0], n = tally.n_rows, step = planes.stride * LANES, cell = 0
    cdef uint32_t code, position, previous = items[i] >> 32
    cdef bint only_counts = tally.kind == COUNTS

    while i < n:
        code, position = items[i] >> 32, <uint32_t>items[i]
        cell += (code != previous) * LANES
        if cell == CHUNK_CUTS * LANES:
            cell -= LANES
            break
        cuts[cell + lane] = previous = code
        if only_counts:
            counts[layer_of[position] * step + cell] += 1
        elif tally.kind == WEIGHTS:
            counts[cell] += 1
            sums[layer_of[position] * step + cell] += values[position]
        else:
            counts[cell] += 1
            for k in range(1, tally.n_layers):
                sums[(k - 1) * step + cell] += tally.layers[k].values[position]
        i += 1
    cursor[0] = i
    return cell // LANES + 1


cdef int by_sorting(Contest* contest) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef Scratch* scratch = contest.scratch
    cdef const uint32_t* packed = pack_rows(contest)
    cdef int64_t i, k, n_cuts, n = tally.n_rows, n_lanes = contest.group.n_lanes
    # Each lane's rows as code << 32 | position, then the sort's spare room.
    cdef uint64_t* items = <uint64_t*>reserve(&scratch.items, (n_lanes + 1) * n * sizeof(uint64_t))
    cdef int32_t* layer_of = <int32_t*>reserve(&scratch.layer_of, n * sizeof(int32_t))
    cdef uint32_t* cuts = <uint32_t*>reserve(&scratch.cuts, CHUNK_CUTS * SLOT_BYTES)
    cdef int64_t cursors[LANES]
    cdef Planes running, carry
    cdef int lane

    for k in range(tally.n_scored if tally.kind != MEANS else 0):
        for i in range(tally.layers[tally.first_scored + k].start, tally.layers[tally.first_scored + k].stop):
            layer_of[i] = k
    for lane in range(n_lanes):
        cursors[lane] = n
        if contest.lanes >> lane & 1:
            cursors[lane] = 0
            for i in range(n):
                items[lane * n + i] = <uint64_t>packed[i * LANES + lane] << 32 | <uint64_t>i
            sort_by_high_half(items + lane * n, items + n_lanes * n, n)

    reserve_planes(tally, CHUNK_CUTS, &scratch.running, &running)
    reserve_planes(tally, 1, &scratch.carry, &carry)
    memset(carry.cells, 0, carry.stride * tally.n_slots * SLOT_BYTES)
    while True:
        enter_stage(scratch, COUNTING)
        clear_planes(tally, tally.n_layers, &running, min(n, <int64_t>CHUNK_CUTS))
        n_cuts = 0
        for lane in range(n_lanes):
            if cursors[lane] < n:
                n_cuts = max(
                    n_cuts, fill_chunk(tally, items + lane * n, layer_of, &cursors[lane], lane, &running, cuts)
                )
        if n_cuts == 0:
            return 0
        vector.accumulate(tally, &running, &carry, n_cuts, &running)
        try_cuts(contest, &running, cuts, n_cuts)


cdef Method cheapest_method(const Tally* tally, const Group* group, bint is_counted) noexcept nogil:
    cdef double n = tally.n_rows, n_cuts = min(tally.n_rows, group.n_codes)
    cdef int64_t real_layers = tally.n_layers - 1 if tally.kind == MEANS else tally.kind == WEIGHTS
    cdef double screen = (tally.n_scored + 1) * (SCREEN_COST if tally.criterion == SQUARES else SCREEN_LOG_COST)
    if tally.has_short_screen:
        screen = SHORT_SCREEN_COST
    cdef double comparison = n * PACK_COST + n_cuts * (n * (COMPARE_COST + real_layers * COMPARE_REAL_COST) + screen)
    cdef double sorting = n * SORT_COST + n_cuts * (2 * tally.n_slots + screen)
    cdef double histogram = group.n_codes * (tally.n_slots + screen)
    if not is_counted:
        histogram += n * COUNT_COST * (1 + real_layers) + group.n_codes * tally.n_slots
    if group.is_wide and group.n_codes * tally.n_slots > MAX_PLANE_BINS:
        histogram = INFINITY
    if comparison <= min(histogram, sorting):
        return COMPARISON
    return HISTOGRAM if histogram <= sorting else SORTING


cdef int search_thresholds(
    const Tally* tally, const Group* group, const Planes* stored, const Split* rival, Scratch* scratch, Split* best
) except -1 nogil:
    """Find the group's best split. It may be left out if it cannot beat `rival`."""
    cdef Contest contest
    cdef Method method
    if not open_contest(&contest, tally, group, rival, scratch, best):
        return 0
    method = cheapest_method(tally, group, stored != NULL) if forced_method == CHEAPEST else forced_method
    enter_stage(scratch, COUNTING)
    if method == HISTOGRAM or tally.rows == NULL:
        by_histogram(&contest, stored)
    elif method == COMPARISON:
        by_comparison(&contest)
    else:
        by_sorting(&contest)
    close_contest(&contest, best)
    return 0

"""The best threshold in a group of numeric features.

Running sums at every cut come from a histogram, from comparing rows, or from sorting them, whichever is
cheapest for the node. The sums are exact, so that choice never changes the answer. They are screened in
float32, and the few cuts that could be best are scored in float64.
"""

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.buffers cimport append, reserve
from fasttree._kernels.criteria cimport no_split, rows_in, split_gain, tie_order
from fasttree._kernels.histogram cimport clear_planes, count_group, reserve_planes
from fasttree._kernels.sorting cimport sort_by_high_half
from fasttree._kernels.structs cimport (
    COUNTS,
    ENTROPY,
    LANES,
    SLOT_BYTES,
    Layer,
    bin_bytes,
    padded,
    plane,
    rank_in_play,
    read_sums,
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
cdef double SCREEN_ENTROPY_COST = 12
cdef double SCREEN_GAIN_COST = 5  # Per cut, for Gini on two classes.

cdef Method forced_method = CHEAPEST


def force_method(name):
    """Make every node use one method, for tests and benchmarks; None goes back to the cheapest."""
    global forced_method
    forced_method = {None: CHEAPEST, "histogram": HISTOGRAM, "comparison": COMPARISON, "sorting": SORTING}[name]


cdef struct Contest:
    const Tally* tally
    const Group* group
    Scratch* scratch
    int32_t ranks[LANES]
    int lanes  # A bit for each lane in play.
    double known_rows[LANES]
    int lanes_with_missing
    Planes known  # One bin: the sums of the rows that have a value.
    double leading_gain  # The best so far, in this group or an earlier one.
    int64_t settled_order  # The order of the first unbeatable cut so far.


cdef int enter_cuts(
    Contest* contest,
    const Planes* source,
    const Planes* running,
    const uint32_t* cuts,
    int64_t n_cuts,
    bint missing_left,
) except -1 nogil:
    """Add the cuts that could win to the contenders. Without `cuts`, cut i is after bin i."""
    cdef const Tally* tally = contest.tally
    cdef Scratch* scratch = contest.scratch
    cdef float* scores = <float*>reserve(&scratch.scores, n_cuts * LANES * sizeof(float))
    cdef double highest = vector.screen(
        tally, source, running, n_cuts, contest.lanes_with_missing if missing_left else contest.lanes, scores
    )
    cdef double offset = 0 if tally.screens_gain else tally.unsplit_score
    cdef double cutoff = max(highest, contest.leading_gain + offset) - tally.screen_error
    if highest < cutoff or highest < -FLT_MAX:
        return 0

    cdef int32_t* cells = <int32_t*>reserve(&scratch.passing, n_cuts * LANES * sizeof(int32_t))
    cdef double* sums = <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double))
    cdef double last_rows[LANES]
    cdef double left_rows, gain
    cdef int64_t i, order
    cdef uint32_t code
    cdef int lane
    for lane in range(LANES):
        last_rows[lane] = tally.n_rows - contest.known_rows[lane] if missing_left else 0

    for i in range(vector.select(scores, n_cuts, cutoff, cells)):
        lane = cells[i] % LANES
        code = cells[i] // LANES if cuts == NULL else cuts[cells[i]]
        order = tie_order(contest.ranks[lane], code, missing_left)
        if order > contest.settled_order:
            continue
        read_sums(tally, running, cells[i], sums)
        left_rows = rows_in(tally, sums)
        if left_rows == last_rows[lane]:  # An empty bin repeats the cut before it.
            continue
        last_rows[lane] = left_rows
        gain = split_gain(tally, sums)
        if gain < 0 or gain < contest.leading_gain - 2 * tally.tie:
            continue
        (<Split*>append(&scratch.contenders, sizeof(Split)))[0] = Split(
            gain, order, 0, lane, code, contest.lanes_with_missing >> lane & 1, missing_left
        )
        contest.leading_gain = max(contest.leading_gain, gain)
        if gain >= tally.unbeatable:
            contest.settled_order = order
    return 0


cdef int try_cuts(Contest* contest, const Planes* running, const uint32_t* cuts, int64_t n_cuts) except -1 nogil:
    """Try missing values on the right, which at the last cut leaves them alone, and then on the left."""
    enter_cuts(contest, NULL, running, cuts, n_cuts, False)
    if contest.lanes_with_missing:
        vector.add_missing(contest.tally, &contest.known, n_cuts, running)
        enter_cuts(contest, NULL, running, cuts, n_cuts, True)
    return 0


cdef int note_missing(Contest* contest) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef double* sums = <double*>reserve(&contest.scratch.sums, tally.n_layers * sizeof(double))
    cdef int lane
    for lane in range(contest.group.n_lanes):
        read_sums(tally, &contest.known, lane, sums)
        contest.known_rows[lane] = rows_in(tally, sums)
        if contest.known_rows[lane] < tally.n_rows:
            contest.lanes_with_missing |= contest.lanes & (1 << lane)
    return 0


cdef int by_histogram(Contest* contest, const Planes* stored) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef const Group* group = contest.group
    cdef const Layer* layer
    cdef Planes running
    cdef int64_t k, size
    cdef int lane

    if stored == NULL:
        count_group(tally, group, &contest.scratch.running, &running)
        stored = &running
    else:
        reserve_planes(tally, group.n_codes, &contest.scratch.running, &running)
    if not group.has_missing:
        return enter_cuts(contest, stored, &running, NULL, group.n_codes, False)

    vector.accumulate(tally, stored, NULL, group.n_codes, &running)
    reserve_planes(tally, 1, &contest.scratch.known, &contest.known)
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        size = bin_bytes(layer) // LANES
        for lane in range(LANES):
            memcpy(
                plane(&contest.known, layer) + lane * size,
                plane(&running, layer) + ((group.n_bins[lane] - 1) * LANES + lane) * size,
                size,
            )
    note_missing(contest)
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
    cdef int64_t i = cursor[0], n = tally.n_rows, step = planes.stride * LANES, cell = 0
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
        else:
            counts[cell] += 1
            sums[layer_of[position] * step + cell] += values[position]
            if tally.weight_layer != NULL:
                sums[step + cell] += tally.weight_layer.values[position]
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

    for k in range(tally.n_scored):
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
        clear_planes(tally, &running, min(n, <int64_t>CHUNK_CUTS))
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
    cdef int real_layers = 0 if tally.kind == COUNTS else 1 if tally.weight_layer == NULL else 2
    cdef double screen = (tally.n_scored + 1) * (SCREEN_ENTROPY_COST if tally.criterion == ENTROPY else SCREEN_COST)
    if tally.screens_gain:
        screen = SCREEN_GAIN_COST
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
    cdef const Split* contenders
    cdef int64_t i, n_contenders
    cdef double top_gain = 0
    cdef int lane

    best[0] = no_split()
    contest.tally, contest.group, contest.scratch = tally, group, scratch
    contest.lanes = contest.lanes_with_missing = 0
    contest.leading_gain = rival.gain if rival.gain >= 0 else -INFINITY
    contest.settled_order = rival.order if rival.gain >= tally.unbeatable else INT64_MAX
    for lane in range(group.n_lanes):
        contest.ranks[lane] = rank_in_play(tally, group.features[lane])
        contest.lanes |= (0 <= contest.ranks[lane] <= contest.settled_order >> 32) << lane
    if not contest.lanes or group.n_codes < 2:
        return 0

    scratch.contenders.size = 0
    method = cheapest_method(tally, group, stored != NULL) if forced_method == CHEAPEST else forced_method
    if method == HISTOGRAM:
        by_histogram(&contest, stored)
    elif method == COMPARISON:
        by_comparison(&contest)
    else:
        by_sorting(&contest)

    # The first in order of those that tie with the top, whatever order they were found in.
    contenders = <const Split*>scratch.contenders.block
    n_contenders = scratch.contenders.size // sizeof(Split)
    for i in range(n_contenders):
        top_gain = max(top_gain, contenders[i].gain)
    for i in range(n_contenders):
        if contenders[i].gain >= top_gain - tally.tie and (best.gain < 0 or contenders[i].order < best.order):
            best[0] = contenders[i]
    return 0

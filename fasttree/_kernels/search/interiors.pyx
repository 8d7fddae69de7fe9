"""The best threshold inside the bins of a coarse group. Only bins whose bound reaches the leader are sorted."""

from libc.math cimport INFINITY, log2, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.compiler cimport lowest_bit
from fasttree._kernels.base.pulse cimport enter_stage
from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport (
    COUNTING,
    COUNTS,
    DEVIANCE,
    ENTROPY,
    LANES,
    NARROW_CODES,
    SCORING,
    Layer,
    bin_bytes,
    merges_values,
    plane,
    read_sums,
)
from fasttree._kernels.counting.histogram cimport count_group, reserve_planes
from fasttree._kernels.counting.tally cimport float32_error, rough_log_error
from fasttree._kernels.counting.values cimport Found, read_bins, sort_found
from fasttree._kernels.search.contest cimport close_contest, enter_cuts, note_known, open_contest
from fasttree._kernels.search.criteria cimport no_split, rows_in, x_log2_x
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport Hurdle


cdef enum:
    # Cuts that are screened at a time, so that their planes stay in cache. A multiple of LANES.
    BATCH_CUTS = 1024
    # From this many classes, screening every class at each cut costs more than sweeping the bin's rows first.
    MIN_SWEPT_CLASSES = 12

ctypedef fused sum_t:
    int32_t
    double

cdef bint opens_every_bin = False


def open_every_bin(bint is_forced):
    """Do without the bounds, for tests and benchmarks."""
    global opens_every_bin
    opens_every_bin = is_forced


cdef Hurdle hurdle_for(const Tally* tally, double leading_gain) noexcept nogil:
    """Lowered by ties and by the most that float32 can take from a bound."""
    cdef double gain = -INFINITY if opens_every_bin else leading_gain - 2 * tally.tie
    cdef double rounding = float32_error(tally), squares = tally.weight, square_unit = 1, least_mean = INFINITY
    cdef Hurdle hurdle = Hurdle(0, 0, 0, rounding, 0, 0, 0)
    cdef double slack, root
    cdef int64_t k
    if tally.criterion == ENTROPY:
        slack = rough_log_error(tally) + 2 * rounding * tally.weight * (2 + log2(tally.n_scored))
        if tally.is_ratio and gain > 0:
            hurdle.ratio, gain = gain, gain * x_log2_x(tally.weight) - tally.entropy_error
        hurdle.entropy_score = gain + tally.unsplit_score - slack
        # The squares bound is much the cheaper, and with two classes it rules out most bins first.
        gain = gain / tally.entropy_per_gini if tally.entropy_per_gini > 0 else 0

    if tally.square_layer != NULL:
        square_unit = 1 / tally.node.scale.square
        squares = tally.square_layer.total * square_unit
    if tally.criterion == DEVIANCE:  # Its gain is at most the squared error's over the mean.
        for k in range(tally.first_scored, tally.first_scored + tally.n_scored):
            if tally.layers[k].mean > 0:
                least_mean = min(least_mean, tally.layers[k].mean)
        gain *= least_mean
    slack = rounding * sqrt(squares)
    root = sqrt(gain) - slack if gain > 0 else 0
    if root > slack:
        hurdle.height, hurdle.unit, hurdle.square_unit = 1, 1 / (root * root), square_unit
    return hurdle


cdef int choose_bins(Contest* contest, const Planes* bins, const Planes* running, uint8_t* open_lanes) except -1 nogil:
    """Fill `running` and open_lanes[bin], and return the lanes that have an open bin."""
    cdef const Tally* tally = contest.tally
    cdef const Group* group = contest.group
    cdef Hurdle hurdle = hurdle_for(tally, contest.leading_gain)
    cdef int code, lanes, any_open = 0

    memset(open_lanes, 0, NARROW_CODES)
    vector.accumulate(tally, bins, NULL, group.n_codes, running)
    hurdle.lanes = contest.lanes
    vector.bound(tally, bins, running, group.n_codes, &hurdle, open_lanes)
    if group.has_missing:
        note_known(contest, running)
    if contest.lanes_with_missing:
        vector.add_missing(tally, &contest.known, group.n_codes, running)
        hurdle.lanes = contest.lanes_with_missing
        vector.bound(tally, bins, running, group.n_codes, &hurdle, open_lanes)
        vector.accumulate(tally, bins, NULL, group.n_codes, running)

    for code in range(group.n_codes):
        lanes = open_lanes[code]
        while lanes:
            if not merges_values(group, lowest_bit(lanes), code):
                open_lanes[code] ^= lanes & -lanes
            lanes &= lanes - 1
        any_open |= open_lanes[code]
    return any_open


cdef int open_batch(Batch* batch, Contest* contest, int lane) except -1 nogil:
    cdef Scratch* scratch = contest.scratch
    batch.contest, batch.n = contest, 0
    batch.codes = <uint32_t*>reserve(&scratch.cuts, BATCH_CUTS * sizeof(uint32_t))
    batch.values = <double*>reserve(&scratch.inner_values, 2 * BATCH_CUTS * sizeof(double))
    batch.left = <double*>reserve(&scratch.inner_sums, 3 * contest.tally.n_layers * sizeof(double))
    batch.cuts = Cuts(NULL, &batch.running, 0, batch.codes, False, batch.values, lane)
    return reserve_planes(contest.tally, BATCH_CUTS // LANES, &scratch.inner_planes, &batch.running)


cdef int submit(Batch* batch) except -1 nogil:
    """Spare lanes get an empty left side, which no split may have."""
    cdef const Tally* tally = batch.contest.tally
    cdef int64_t k, size
    for k in range(tally.n_layers):
        size = bin_bytes(&tally.layers[k]) // LANES
        memset(plane(&batch.running, &tally.layers[k]) + batch.n * size, 0, (-batch.n & (LANES - 1)) * size)
    batch.cuts.n, batch.n = (batch.n + LANES - 1) // LANES, 0
    return enter_cuts(batch.contest, &batch.cuts)


cdef inline double add_up(
    sum_t* running, double left, const Layer* layer, const Keyed* items, const int32_t* places, int64_t n
) noexcept nogil:
    cdef uint32_t start = layer.start, length = layer.stop - layer.start
    cdef sum_t total = <sum_t>left
    cdef int64_t i
    for i in range(n):
        if sum_t is int32_t:
            total += <uint32_t>items[i].index - start < length
        else:
            total += layer.values[items[i].index] * (<uint32_t>items[i].index - start < length)
        running[places[i]] = total
    return total


cdef int add_cuts(Batch* batch, uint32_t code, const Keyed* items, int64_t n_items) except -1 nogil:
    """A cut after each of a bin's values but the last. Rows of equal value write over one another."""
    cdef const Tally* tally = batch.contest.tally
    cdef int32_t places[BATCH_CUTS]
    cdef const Layer* layer
    cdef int64_t i, k, n, place
    while n_items > 1:
        n, place = min(n_items - 1, BATCH_CUTS - batch.n), batch.n
        for i in range(n):
            places[i], batch.codes[place] = place, code
            batch.values[2 * place], batch.values[2 * place + 1] = items[i].key, items[i + 1].key
            place += items[i].key < items[i + 1].key
        for k in range(tally.n_layers):
            layer = &tally.layers[k]
            if layer.values == NULL:
                batch.left[k] = add_up(<int32_t*>plane(&batch.running, layer), batch.left[k], layer, items, places, n)
            else:
                batch.left[k] = add_up(<double*>plane(&batch.running, layer), batch.left[k], layer, items, places, n)
        batch.n, items, n_items = place, items + n, n_items - n
        if 2 * batch.n > BATCH_CUTS:
            submit(batch)
    return 0


cdef inline double class_term(const Tally* tally, double count) noexcept nogil:
    return x_log2_x(count) if tally.criterion == ENTROPY else count * count


cdef bint may_lead(const Contest* contest, double* left, const Keyed* items, int64_t n_items) noexcept nogil:
    """Whether a cut among these rows comes near the leader. A row changes one class, so each cut takes one step.

    It is for unweighted classes, and uses up `left`, the counts before the first row.
    """
    cdef const Tally* tally = contest.tally
    cdef const Layer* layers = tally.layers
    cdef double score, right, n_right, left_terms = 0, right_terms = 0, n_left = rows_in(tally, left)
    cdef double least_score = contest.leading_gain + tally.unsplit_score - tally.screen_error
    cdef int64_t i, k, half, length
    for k in range(tally.n_layers):
        left_terms += class_term(tally, left[k])
        right_terms += class_term(tally, layers[k].total - left[k])
    for i in range(n_items - 1):
        k, length = 0, tally.n_layers
        while length > 1:
            half = length >> 1
            k, length = k + half * (layers[k + half].start <= items[i].index), length - half
        right = layers[k].total - left[k]
        left_terms += class_term(tally, left[k] + 1) - class_term(tally, left[k])
        right_terms += class_term(tally, right - 1) - class_term(tally, right)
        left[k], n_left, n_right = left[k] + 1, n_left + 1, tally.n_rows - n_left - 1
        if tally.criterion == ENTROPY:
            score = left_terms + right_terms - x_log2_x(n_left) - x_log2_x(n_right)
        else:
            score = left_terms / n_left + right_terms / n_right
        if score >= least_score:
            return True
    return False


cdef int open_lane(
    const Job* job, Contest* contest, int lane, const Planes* bins, const Planes* running, const uint8_t* open_lanes
) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef Scratch* scratch = contest.scratch
    cdef int64_t k, code, first, n_known, n_inside, n_layers = tally.n_layers, n_bins = contest.group.n_bins[lane]
    cdef Found found
    enter_stage(scratch, COUNTING)
    read_bins(job, contest.group, lane, tally.rows, tally.n_rows, open_lanes, scratch, &found)
    cdef const Keyed* items = sort_found(&found, scratch, &n_known)
    enter_stage(scratch, SCORING)

    cdef Batch batch
    open_batch(&batch, contest, lane)
    cdef double* inside = batch.left + n_layers
    cdef double* missing = inside + n_layers
    cdef bint sweeps_first = tally.kind == COUNTS and n_layers >= MIN_SWEPT_CLASSES and not tally.is_ratio
    cdef int missing_left

    memset(missing, 0, n_layers * sizeof(double))
    for missing_left in range(1 + (contest.lanes_with_missing >> lane & 1)):
        batch.cuts.missing_left = missing_left
        if missing_left:
            read_sums(tally, bins, n_bins * LANES + lane, missing)
        first = 0
        for code in range(n_bins):
            if open_lanes[code] >> lane & 1:
                read_sums(tally, running, code * LANES + lane, batch.left)
                read_sums(tally, bins, code * LANES + lane, inside)
                n_inside = <int64_t>rows_in(tally, inside)
                for k in range(n_layers):
                    batch.left[k] = inside[k] = batch.left[k] - inside[k] + missing[k]
                if not sweeps_first or may_lead(contest, inside, items + first, n_inside):
                    add_cuts(&batch, code, items + first, n_inside)
                first += n_inside
        submit(&batch)
    return 0


cdef int search_interiors(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil:
    """The split may be left out if it cannot beat `rival`, which is at least as good as any bin's edge."""
    cdef uint8_t open_lanes[NARROW_CODES]
    cdef Planes counted, running
    cdef Tally with_squares
    cdef Contest contest
    best[0] = no_split()
    if not (group.is_coarse and open_contest(&contest, tally, group, rival, scratch, best)):
        return 0

    if stored == NULL:
        with_squares = tally[0]
        if tally.square_layer != NULL:
            with_squares.n_layers, with_squares.n_slots = tally.n_layers + 1, tally.n_slots + 2
        enter_stage(scratch, COUNTING)
        count_group(&with_squares, group, &scratch.counted, &counted)
        enter_stage(scratch, SCORING)
        stored = &counted
    reserve_planes(tally, group.n_codes, &scratch.running, &running)
    cdef int lanes = choose_bins(&contest, stored, &running, open_lanes)
    while lanes:
        open_lane(job, &contest, lowest_bit(lanes), stored, &running, open_lanes)
        lanes &= lanes - 1
    close_contest(&contest, best)
    return 0

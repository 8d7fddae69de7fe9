"""Pick among thresholds. They are screened in float32, and the few that could be best are scored in float64."""

from libc.float cimport FLT_MAX
from libc.math cimport NAN
from libc.string cimport memcpy

from fasttree._kernels.base.buffers cimport append, reserve
from fasttree._kernels.base.pulse cimport SCORED_CELLS, poll
from fasttree._kernels.base.structs cimport Layer, bin_bytes, plane, read_sums
from fasttree._kernels.counting.histogram cimport reserve_planes
from fasttree._kernels.counting.values cimport midway
from fasttree._kernels.search.criteria cimport (
    direction_of,
    information_of,
    rows_in,
    split_gain,
    sums_keep_order,
    tie_order,
    weight_in,
)
from fasttree._kernels.search.plain_logs cimport enter_by_plain_logs
from fasttree._kernels.vector.dispatch cimport vector


cdef enum:
    ALL_LANES = (1 << LANES) - 1


cdef inline double cutoff_for(const Tally* tally, double gain) noexcept nogil:
    return max(gain + tally.screen_offset - tally.screen_error, -FLT_MAX)


cdef inline int score_passing(Contest* contest, const Cuts* cuts, const float* scores, double cutoff) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef Scratch* scratch = contest.scratch
    cdef int32_t* cells = <int32_t*>reserve(&scratch.passing, cuts.n * LANES * sizeof(int32_t))
    cdef double* sums = <double*>reserve(&scratch.sums, tally.n_layers * sizeof(double))
    cdef double last_rows[LANES]
    cdef double known_left_rows, gain, threshold = NAN, middle = 0
    cdef int64_t i, order, cell
    cdef int lane, direction
    for lane in range(LANES):
        last_rows[lane] = 0

    for i in range(vector.select(scores, cuts.n, cutoff, cells)):
        cell = cells[i]
        lane = cell % LANES if cuts.inner_values == NULL else cuts.inner_lane
        if contest.ranks[lane] > contest.settled_order >> 32 or scores[cell] < cutoff:
            continue
        read_sums(tally, cuts.running, cell, sums)
        known_left_rows = rows_in(tally, sums) - (tally.n_rows - contest.known_rows[lane] if cuts.missing_left else 0)
        if known_left_rows == last_rows[lane]:  # An empty bin repeats the cut before it.
            continue
        last_rows[lane] = known_left_rows
        gain = split_gain(tally, sums)
        poll(scratch, tally.n_layers * SCORED_CELLS)
        if gain < 0 or gain < contest.leading_gain - 2 * tally.tie:
            continue
        direction = direction_of(tally, contest.group.features[lane])
        if direction and not sums_keep_order(tally, direction, sums, &middle):
            continue

        if cuts.inner_values != NULL:
            threshold = midway(cuts.inner_values[2 * cell], cuts.inner_values[2 * cell + 1])
        order = tie_order(contest.ranks[lane], <int64_t>known_left_rows, cuts.missing_left)
        (<Split*>append(&scratch.contenders, sizeof(Split)))[0] = Split(
            gain,
            information_of(tally, weight_in(tally, sums)),
            order,
            0,
            lane,
            cell // LANES if cuts.codes == NULL else cuts.codes[cell],
            contest.lanes_with_missing >> lane & 1,
            cuts.missing_left,
            cuts.inner_values != NULL,
            threshold,
            middle,
        )
        contest.leading_gain = max(contest.leading_gain, gain)
        cutoff = max(cutoff, cutoff_for(tally, gain))
        if gain >= tally.unbeatable:
            contest.settled_order = min(contest.settled_order, order)
    return 0


cdef int enter_cuts(Contest* contest, const Cuts* cuts) except -1 nogil:
    """Add the cuts that could win to the contenders."""
    cdef const Tally* tally = contest.tally
    if tally.uses_plain_logs:
        return enter_by_plain_logs(contest, cuts)
    cdef float* scores = <float*>reserve(&contest.scratch.scores, cuts.n * LANES * sizeof(float))
    cdef int lanes = contest.lanes_with_missing if cuts.missing_left else contest.lanes
    cdef double cutoff = cutoff_for(tally, contest.leading_gain)
    cdef double highest = vector.screen(
        tally, cuts.source, cuts.running, cuts.n, lanes if cuts.inner_values == NULL else ALL_LANES, cutoff, scores
    )
    poll(contest.scratch, cuts.n * LANES * tally.n_layers)
    if highest < cutoff and not tally.is_ratio:
        return 0
    score_passing(contest, cuts, scores, max(cutoff, highest - tally.screen_error))
    # The screen does not know these two rules, so its highest score may belong to a cut that breaks one.
    if tally.directions != NULL or tally.needs_positive_means:
        if contest.leading_gain + tally.screen_offset < highest - tally.screen_error / 2:
            score_passing(contest, cuts, scores, cutoff_for(tally, contest.leading_gain))
    return 0


cdef int note_missing(Contest* contest) except -1 nogil:
    """Find the lanes that have missing values from contest.known."""
    cdef const Tally* tally = contest.tally
    cdef double* sums = <double*>reserve(&contest.scratch.sums, tally.n_layers * sizeof(double))
    cdef int lane
    for lane in range(contest.group.n_lanes):
        read_sums(tally, &contest.known, lane, sums)
        contest.known_rows[lane] = rows_in(tally, sums)
        if contest.known_rows[lane] < tally.n_rows:
            contest.lanes_with_missing |= contest.lanes & (1 << lane)
    return 0


cdef int note_known(Contest* contest, const Planes* running) except -1 nogil:
    """Fill contest.known from running sums over all the group's bins, and note the missing values."""
    cdef const Tally* tally = contest.tally
    cdef const Layer* layer
    cdef int64_t k, size
    cdef int lane
    reserve_planes(tally, 1, &contest.scratch.known, &contest.known)
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        size = bin_bytes(layer) // LANES
        for lane in range(LANES):
            memcpy(
                plane(&contest.known, layer) + lane * size,
                plane(running, layer) + ((contest.group.n_bins[lane] - 1) * LANES + lane) * size,
                size,
            )
    return note_missing(contest)

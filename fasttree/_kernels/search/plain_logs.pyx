"""Entropy as a textbook computes it: libm's log for each class on each side of every threshold, in float64.

It is the yardstick for the screen, in speed and in the splits chosen. To be a fair one, it takes no logarithm
for an absent class, an empty bin, an illegal cut or a feature that can no longer win.
"""

from libc.math cimport M_LOG2E, NAN, log
from libc.stdint cimport int64_t

from fasttree._kernels.base.buffers cimport append, reserve
from fasttree._kernels.base.pulse cimport SCORED_CELLS, poll
from fasttree._kernels.base.structs cimport LANES, Split, Tally, read_sums
from fasttree._kernels.counting.values cimport midway
from fasttree._kernels.search.criteria cimport leaves_enough, rows_in, tie_order, weight_in
from fasttree._kernels.vector.dispatch cimport vector


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef inline double entropy_gain(const Tally* tally, const double* left, double left_weight) noexcept nogil:
    cdef double total = 0
    cdef int64_t k
    for k in range(tally.first_scored, tally.n_layers):
        total += x_log_x(left[k]) + x_log_x(tally.layers[k].total - left[k])
    total -= x_log_x(left_weight) + x_log_x(tally.weight - left_weight)
    return max(0.0, tally.impurity + total * M_LOG2E)


cdef int enter_feature(
    Contest* contest, const Cuts* cuts, int lane, int64_t first_cell, int64_t step, double* sums
) except -1 nogil:
    cdef const Tally* tally = contest.tally
    cdef double missing_rows = tally.n_rows - contest.known_rows[lane] if cuts.missing_left else 0
    cdef double last_rows = missing_rows, left_rows, left_weight, gain
    cdef int64_t i, cell, order
    for i in range(cuts.n * LANES // step):
        cell = first_cell + i * step
        read_sums(tally, cuts.running, cell, sums)
        left_rows = rows_in(tally, sums)
        if left_rows == last_rows:
            continue
        last_rows, left_weight = left_rows, weight_in(tally, sums)
        if not leaves_enough(tally, left_rows, left_weight):
            continue
        gain = entropy_gain(tally, sums, left_weight)
        if gain < contest.leading_gain - 2 * tally.tie:
            continue

        order = tie_order(contest.ranks[lane], <int64_t>(left_rows - missing_rows), cuts.missing_left)
        (<Split*>append(&contest.scratch.contenders, sizeof(Split)))[0] = Split(
            gain,
            1,
            order,
            0,
            lane,
            cell // LANES if cuts.codes == NULL else cuts.codes[cell],
            contest.lanes_with_missing >> lane & 1,
            cuts.missing_left,
            cuts.inner_values != NULL,
            NAN if cuts.inner_values == NULL else midway(cuts.inner_values[2 * cell], cuts.inner_values[2 * cell + 1]),
            0,
        )
        contest.leading_gain = max(contest.leading_gain, gain)
        if gain >= tally.unbeatable:
            contest.settled_order = min(contest.settled_order, order)
    return 0


cdef int enter_by_plain_logs(Contest* contest, const Cuts* cuts) except -1 nogil:
    """What enter_cuts does, for one output of classes and no monotonic constraints."""
    cdef const Tally* tally = contest.tally
    cdef double* sums = <double*>reserve(&contest.scratch.sums, tally.n_layers * sizeof(double))
    cdef int lane, lanes = contest.lanes_with_missing if cuts.missing_left else contest.lanes
    if cuts.source != NULL:
        vector.accumulate(tally, cuts.source, NULL, cuts.n, cuts.running)
    if cuts.inner_values != NULL:
        enter_feature(contest, cuts, cuts.inner_lane, 0, 1, sums)
    else:
        for lane in range(LANES):
            if lanes >> lane & 1 and contest.ranks[lane] <= contest.settled_order >> 32:
                enter_feature(contest, cuts, lane, lane, LANES, sums)
    return poll(contest.scratch, cuts.n * LANES * tally.n_layers * SCORED_CELLS)

"""A caller's criterion: two C functions on the sums of per-row statistics, whose meaning is unknown here.

Each statistic is a channel with a unit of its own, a power of two, in which its sums are exact. The functions get
copies of the sums, in the caller's units.
"""

cimport numpy as cnp
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport int32_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.compiler cimport is_rare, lowest_bit
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport take, take_zeros
from fasttree._kernels.criteria.criterion cimport (
    BY_GAIN, MAX_SUMS, GainFunction, GainLoop, Hurdle, Influence, ValueFunction, call_value, fill_sides, leaves_enough,
    quantised, scale_for, scaled_weight, scored_channels, split_gain, weight_in
)
from fasttree._kernels.histogram.histogram cimport Channel, plane
from fasttree._kernels.histogram.occupied cimport sums_of

cnp.import_array()

MAX_STATISTICS = MAX_SUMS

cdef enum:
    # Gains lose this many of their 52 bits, so that those which differ only by the function's rounding tie.
    DROPPED_BITS = 20
    # A smaller node inherits no histogram, so units of its own cost it nothing.
    MIN_INHERITING_ROWS = 64
    # Trying every division of so few rows costs less than it spares the search.
    MAX_DIVIDED_ROWS = 4
    # Cuts whose legal cells are listed at a time.
    LISTED_CUTS = 64
    # Rough cycles to list one cut in a group. Every method leads to the same calls of the gain.
    LISTING_COST = 16
    # Sums that are kept apart, in a fixed order, so that no addition waits for the one before.
    N_PARTS = 4

# A node keeps the root's units, and so can use subtraction, until that would cost a sum twelve bits.
cdef double MIN_SCALED_SUM = 2.0 ** -14
# More than float32 and the dropped bits together can move a gain by.
cdef double SCREEN_MARGIN = 2.0 ** -22

include "influence.pxi"


cdef inline double add_terms(const double* values, const double* weights, int64_t n, double* size) noexcept nogil:
    """The weighted sum, and that of the terms' sizes."""
    cdef double[N_PARTS] totals = [0, 0, 0, 0], sizes = [0, 0, 0, 0]
    cdef double term
    cdef int64_t i, part
    for i in range(n // N_PARTS):
        for part in range(N_PARTS):
            term = values[i * N_PARTS + part] * (1 if weights == NULL else weights[i * N_PARTS + part])
            totals[part] += term
            sizes[part] += fabs(term)
    for i in range(n - n % N_PARTS, n):
        term = values[i] * (1 if weights == NULL else weights[i])
        totals[0] += term
        sizes[0] += fabs(term)
    size[0] = (sizes[0] + sizes[1]) + (sizes[2] + sizes[3])
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef int measure_sums(NodeStats* stats, Scratch* scratch, double* sums, bint* is_pure) except -1 nogil:
    """Add up the gathered statistics, and choose their units. Return whether those are not the parent's."""
    cdef const Custom* custom = stats.criterion.custom
    cdef const double* weights = NULL if stats.weight_channel == NULL else <double*>stats.weight_channel.values
    cdef const double* values
    cdef bint is_root = stats.scale.centres == NULL, is_varied = False
    cdef bint is_rescaled = stats.scale.centres != custom.root_units or stats.n_rows < MIN_INHERITING_ROWS
    cdef double* units = custom.root_units if is_root else <double*>take(scratch, custom.n_sums * sizeof(double))
    cdef double size
    cdef int64_t i, k
    for k in range(custom.n_sums):
        values = scored_channels(stats)[k].values
        sums[k] = add_terms(values, weights, stats.n_rows, &size)
        units[k] = 1 / scale_for(size)
        for i in range(stats.n_rows):
            is_varied |= values[i] != values[0]
            if is_varied:
                break
        is_rescaled |= 0 < size < MIN_SCALED_SUM * custom.root_units[k]
    is_pure[0] = not is_varied
    if is_rescaled:
        stats.scale.centres = units
    return is_rescaled


cdef void quantise_sums(NodeStats* stats) noexcept nogil:
    """Weigh the gathered statistics, bring them to their units, and total each channel."""
    cdef double* weights = NULL if stats.weight_channel == NULL else <double*>stats.weight_channel.values
    cdef Channel* channel
    cdef double* values
    cdef double scale, size
    cdef int64_t i, k, n = stats.n_rows
    for k in range(stats.n_scored):
        channel, scale = &scored_channels(stats)[k], 1 / stats.scale.centres[k]
        values = <double*>channel.values
        for i in range(n):
            values[i] = quantised(values[i] * (1 if weights == NULL else weights[i]) * scale)
        channel.total = add_terms(values, NULL, n, &size)
    if weights != NULL:
        scale = stats.scale.weight
        for i in range(n):
            weights[i] = scaled_weight(weights[i], scale)
        (<Channel*>stats.weight_channel).total = stats.weight = add_terms(weights, NULL, n, &size)


cdef int check_gains(const Custom* custom) except -1 nogil:
    if custom.has_failed:
        with gil:
            (<CustomCriterion>custom.owner).functions.refuse_gain(*(<CustomCriterion>custom.owner).failed_sides)
    return 0


cdef void note_failed_gain(const NodeStats* stats, const double* left, int64_t step) noexcept with gil:
    """A search cannot be left from here. It goes on without calls, until check_gains."""
    cdef CustomCriterion owner = <CustomCriterion>stats.criterion.custom.owner
    if not owner.custom.has_failed:
        fill_sides(stats, left, step, <double*>cnp.PyArray_DATA(owner.failed_sides))
        owner.custom.has_failed = True


cdef void find_gains(
    const NodeStats* stats, const double* sums, int64_t step, const int32_t* cells, int64_t n, double* gains
) noexcept nogil:
    """Those of the left sides whose scaled sums are sums[cell + statistic * step]; -1 where a split is forbidden."""
    cdef const Custom* custom = stats.criterion.custom
    cdef double room[2 * MAX_SUMS]
    cdef int64_t i, k
    if custom.has_failed:
        memset(gains, 0, n * sizeof(double))
    elif custom.gains != NULL:
        for k in range(custom.n_sums):
            room[k] = scored_channels(stats)[k].total
        custom.gains(sums, step, cells, n, room, stats.scale.centres, gains)
    else:
        for i in range(n):
            fill_sides(stats, sums + cells[i], step, room)
            gains[i] = custom.gain(room, room + custom.n_sums, custom.n_sums, custom.context)
    for i in range(n):
        if is_rare(gains[i] == INFINITY):
            note_failed_gain(stats, sums + cells[i], step)
        gains[i] = gains[i] if gains[i] >= 0 else -1


cdef double custom_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    cdef int32_t cell = stats.first_scored
    cdef uint64_t bits
    cdef double gain
    find_gains(stats, left, 1, &cell, 1, &gain)
    memcpy(&bits, &gain, sizeof(double))
    bits = (bits + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS
    memcpy(&gain, &bits, sizeof(double))
    return gain


cdef inline int64_t list_legal_cells(
    const NodeStats* stats, const Histogram* running, int64_t start, int64_t stop, int lanes, int32_t* cells
) noexcept nogil:
    """Those of some cuts, but for any that repeats the cut before it."""
    cdef const int32_t* counts = <const int32_t*>running.cells
    cdef const double* weights = NULL if stats.weight_channel == NULL else <double*>plane(running, stats.weight_channel)
    cdef uint32_t least = stats.limits.min_rows, span = stats.n_rows - 2 * stats.limits.min_rows
    cdef int64_t i, n_listed = 0, n_kept = 0
    cdef int32_t cell, last
    while lanes:
        cell, lanes = start * LANES + lowest_bit(lanes), lanes & (lanes - 1)
        last = counts[cell - LANES] if start else 0
        for _ in range(start, stop):
            cells[n_listed] = cell
            n_listed += (counts[cell] - least <= span) & (counts[cell] != last)
            last, cell = counts[cell], cell + LANES
    if stats.limits.min_weight <= 0:
        return n_listed
    for i in range(n_listed):
        cells[n_kept] = cells[i]
        n_kept += leaves_enough(stats, counts[cells[i]], weights[cells[i]])
    return n_kept


cdef float screen_by_gain(
    const NodeStats* stats, const Histogram* running, int64_t n_cuts, int lanes, float* scores
) noexcept nogil:
    """A screen that gives limits, from the gain itself."""
    cdef const double* sums = <const double*>plane(running, scored_channels(stats))
    cdef int32_t cells[LISTED_CUTS * LANES]
    cdef double gains[LISTED_CUTS * LANES]
    cdef int64_t i, n_listed, first = 0
    cdef double best = 0
    for i in range(n_cuts * LANES):
        scores[i] = -INFINITY
    while first < n_cuts and stats.n_rows >= 2 * stats.limits.min_rows:
        n_listed = list_legal_cells(stats, running, first, min(first + LISTED_CUTS, n_cuts), lanes, cells)
        find_gains(stats, sums, running.stride * LANES, cells, n_listed, gains)
        for i in range(n_listed):
            scores[cells[i]] = <float>(gains[i] * (1 + SCREEN_MARGIN) + FLT_MIN)
            if is_rare(gains[i] > best):
                best = gains[i]
        first += LISTED_CUTS
    return <float>min(best * (1 - SCREEN_MARGIN) - FLT_MIN, FLT_MAX)


cdef double find_unbeatable(const NodeStats* stats) noexcept nogil:
    """The most that any division of a few rows gains. A search that reaches it tries no later feature."""
    cdef double left[MAX_SUMS + 2]
    cdef int64_t starts[MAX_DIVIDED_ROWS + 1]
    cdef int64_t i, k, n = 0
    cdef unsigned int step, members = 0
    cdef double sign, most = -1
    cdef int row
    if stats.n_distinct_rows > (MAX_DIVIDED_ROWS if stats.weight_channel == NULL else 2):
        return INFINITY
    for i in range(stats.n_rows):
        if i == 0 or stats.rows[i] != stats.rows[i - 1]:
            starts[n], n = i, n + 1
    starts[n] = stats.n_rows
    memset(left, 0, stats.channels.n * sizeof(double))
    for step in range(1, 1u << n):  # In Gray-code order, so that each step moves one row and its repeats.
        row = lowest_bit(step)
        members ^= 1u << row
        sign = (starts[row + 1] - starts[row]) * (1 if members >> row & 1 else -1)
        left[0] += sign
        for k in range(1, stats.channels.n):
            left[k] += sign * stats.channels.at[k].values[starts[row]]
        most = max(most, split_gain(stats, left))
    return most if most >= 0 else INFINITY


cdef double prepare_custom(NodeStats* stats) noexcept nogil:
    """The size of a gain is unknown, so ties are left to the dropped bits."""
    stats.gain_unit = 1
    stats.screen.gives_limits, stats.screen.cost = True, LISTING_COST
    return 0


cdef Hurdle no_hurdle(const NodeStats* stats, double gain) noexcept nogil:
    return Hurdle(0, 0, 0, 0, False, 0, 0)


cdef int find_value(const Custom* custom, const double* sums, double* out) except -1 nogil:
    """A node's prediction, which must be finite."""
    cdef int64_t k
    for k in range(custom.n_outputs):
        out[k] = NAN  # In case the function writes too few.
    cdef bint is_sound = call_value(custom, sums, out)
    for k in range(custom.n_outputs):
        is_sound = is_sound and isfinite(out[k])
    if not is_sound:
        with gil:
            (<CustomCriterion>custom.owner).functions.refuse_value([sums[k] for k in range(custom.n_sums)])
    return 0


cdef class CustomCriterion:
    """The criterion of one tree."""

    def __init__(self, functions, bint has_categories):
        self.functions, self.root_units = functions, new_array(functions.n_sums, cnp.NPY_FLOAT64)
        self.failed_sides = np.empty((2, functions.n_sums))
        self.custom = Custom(
            <GainFunction><uintptr_t>functions.gain.address,
            <GainLoop><uintptr_t>(0 if functions.gain.rerun is None else functions.gain.address),
            <ValueFunction><uintptr_t>functions.value.address,
            <void*><uintptr_t>functions.context,
            functions.n_sums,
            functions.n_outputs,
            <double*>data_of(self.root_units, cnp.NPY_FLOAT64),
            has_categories,
            False,
            <void*>self,
        )
        self.criterion.split_gain, self.criterion.prepare = custom_split_gain, prepare_custom
        self.criterion.hurdle, self.criterion.screen = no_hurdle, BY_GAIN
        self.criterion.is_additive, self.criterion.custom = True, &self.custom


def apply_value(functions, sums):
    """[node, output] from sums[node, statistic]. Unlike in growth, a value need not be finite."""
    cdef CustomCriterion owner = CustomCriterion(functions, False)
    cdef const Custom* custom = &owner.custom
    values = np.full((len(sums), custom.n_outputs), NAN)
    cdef const double* given = <double*>data_of(sums, cnp.NPY_FLOAT64)
    cdef double* out = <double*>data_of(values, cnp.NPY_FLOAT64)
    cdef int64_t i = 0, n = len(sums)
    with nogil:
        while i < n and call_value(custom, given + i * custom.n_sums, out + i * custom.n_outputs):
            i += 1
    if i < n:
        functions.refuse_value(sums[i])
    return values


def add_up_subtrees(parent, amounts):
    """Add to amounts[node] those of all the nodes below it, in place. Nodes are in preorder."""
    cdef const int64_t* parents = <int64_t*>data_of(parent, cnp.NPY_INT64)
    cdef double* cells = <double*>data_of(amounts, cnp.NPY_FLOAT64)
    cdef int64_t node, k, n = len(parent), width = amounts.size // n
    with nogil:
        for node in range(n - 1, 0, -1):
            for k in range(width):
                cells[parents[node] * width + k] += cells[node * width + k]

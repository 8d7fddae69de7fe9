from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t

from fasttree._kernels.base.structs cimport LANES, Group, Planes, Scratch, Split, Tally, rank_in_play
from fasttree._kernels.search.criteria cimport no_split


cdef struct Contest:
    # The search of one group of numeric features.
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


cdef struct Cuts:
    # running[cut][lane] is what goes left. If there is a histogram in `source`, it is first filled from that.
    const Planes* source
    const Planes* running
    int64_t n
    const uint32_t* codes  # [cut][lane]. Without them, cut i is after bin i.
    bint missing_left
    # For cuts inside bins, the values on either side of each. Every lane then holds cuts of `inner_lane`.
    const double* inner_values
    int inner_lane


cdef int enter_cuts(Contest* contest, const Cuts* cuts) except -1 nogil
cdef int note_known(Contest* contest, const Planes* running) except -1 nogil
cdef int note_missing(Contest* contest) except -1 nogil


cdef inline bint open_contest(
    Contest* contest, const Tally* tally, const Group* group, const Split* rival, Scratch* scratch, Split* best
) noexcept nogil:
    """Return whether any feature could beat `rival`."""
    cdef int lane
    best[0] = no_split()
    scratch.contenders.size = 0
    contest.tally, contest.group, contest.scratch = tally, group, scratch
    contest.lanes = contest.lanes_with_missing = 0
    contest.leading_gain = rival.gain if rival.gain >= 0 else -INFINITY
    contest.settled_order = rival.order if rival.gain >= tally.unbeatable else INT64_MAX
    for lane in range(group.n_lanes):
        contest.ranks[lane] = rank_in_play(tally, group.features[lane])
        contest.lanes |= (0 <= contest.ranks[lane] <= contest.settled_order >> 32) << lane
    return contest.lanes and group.n_codes >= 2


cdef inline void close_contest(const Contest* contest, Split* best) noexcept nogil:
    """The first in order of those that tie with the top, whatever order they were found in."""
    cdef const Split* contenders = <const Split*>contest.scratch.contenders.block
    cdef int64_t i, n_contenders = contest.scratch.contenders.size // sizeof(Split)
    cdef double top_gain = 0
    for i in range(n_contenders):
        top_gain = max(top_gain, contenders[i].gain)
    for i in range(n_contenders):
        if contenders[i].gain >= top_gain - contest.tally.tie and (best.gain < 0 or contenders[i].order < best.order):
            best[0] = contenders[i]

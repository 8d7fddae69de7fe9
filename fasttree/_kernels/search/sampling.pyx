"""Draw a node's features, and search those that lie in different groups as if they were one group."""

from libc.stdint cimport uint8_t

from fasttree._kernels.base.buffers cimport CACHE_LINE, reserve
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.seeds cimport derive_seed, draw_below
from fasttree._kernels.base.structs cimport ABSOLUTE, LANES, THRESHOLD, Group, Split, codes_by_row, narrow_codes
from fasttree._kernels.search.by_levels cimport search_by_levels
from fasttree._kernels.search.constants cimport is_constant, is_known_constant
from fasttree._kernels.search.criteria cimport beats
from fasttree._kernels.search.thresholds cimport search_thresholds


cdef int begin_sample(const Job* job, Sample* sample) except -1 nogil:
    cdef int64_t i, feature, n = job.n_features
    if sample.order == NULL:
        sample.order = <int32_t*>reserve(&sample.memory, 4 * n * sizeof(int32_t))
        sample.ranks, sample.picked, sample.groups = sample.order + n, sample.order + 2 * n, sample.order + 3 * n
        for feature in range(n):
            sample.order[feature], sample.ranks[feature] = feature, -1
    for i in range(sample.n_drawn):
        feature = sample.order[i]
        sample.order[i], sample.ranks[feature] = i, -1
        if feature >= sample.n_drawn:
            sample.order[feature] = feature
    sample.n_drawn = 0
    return 0


cdef inline bint is_picked(const Job* job, const Group* group) noexcept nogil:
    if job.stored_bins or group.is_wide or job.criterion == ABSOLUTE:
        return False
    if group.is_coarse and not job.bins_choose_feature:
        return False
    return group.is_categorical or (job.numeric_shape == THRESHOLD and not job.is_random)


cdef inline void list_group(Sample* sample, int32_t g) noexcept nogil:
    cdef int64_t i
    for i in range(sample.n_groups):
        if sample.groups[i] == g:
            return
    sample.groups[sample.n_groups] = g
    sample.n_groups += 1


cdef int draw_features(
    const Job* job, Node* node, int64_t n_wanted, Sample* sample, Tally* tally, Scratch* scratch
) except -1 nogil:
    """Put the next features of the node's own random order in play, and return whether there are any.

    The draw goes on until it has one that is not constant.
    """
    cdef int32_t* order = sample.order
    cdef int64_t feature, other, place
    tally.ranks, tally.first_rank = sample.ranks, sample.n_drawn
    sample.n_picked = sample.n_groups = 0
    while sample.n_drawn < job.n_features and (n_wanted > 0 or sample.n_picked + sample.n_groups == 0):
        other = sample.n_drawn + draw_below(derive_seed(node.seed, 2 + sample.n_drawn), job.n_features - sample.n_drawn)
        feature, order[other] = order[other], order[sample.n_drawn]
        order[sample.n_drawn] = feature
        sample.n_drawn += 1
        place = job.places[feature]
        if is_known_constant(&node.constants, place):
            n_wanted -= job.counts_constants
        elif is_constant(job, tally, place, &node.constants):
            n_wanted -= job.counts_constants
            poll(scratch, tally.n_rows)
        else:
            sample.ranks[feature], n_wanted = sample.n_drawn - 1, n_wanted - 1
            if is_picked(job, &job.groups[place // LANES]):
                sample.picked[sample.n_picked] = feature
                sample.n_picked += 1
            else:
                list_group(sample, place // LANES)
    tally.stop_rank = sample.n_drawn
    return sample.n_picked + sample.n_groups > 0


cdef int64_t pick_group(
    const Job* job, const Tally* tally, const Sample* sample, int64_t first, bint is_categorical, Group* group
) noexcept nogil:
    """Fill the group with picked features of one sort from `first` on, and return where it stopped."""
    cdef const Group* home = &job.groups[job.places[sample.picked[first]] // LANES]
    cdef int64_t place, own_lane, lane = 0, n = tally.n_rows, n_picked = sample.n_picked
    # Whichever of the two copies has the codes in fewer cache lines.
    cdef bint by_columns = home.columns != NULL and (
        n_picked * min(n, job.n_rows // CACHE_LINE) < n * min(n_picked, home.row_bytes // CACHE_LINE + 1)
    )
    group.row_bytes, group.columns, group.is_categorical = 1 if by_columns else home.row_bytes, NULL, is_categorical
    group.is_wide = group.is_coarse = group.has_missing = group.n_codes = 0
    while first < n_picked and lane < LANES:
        place = job.places[sample.picked[first]]
        home, own_lane = &job.groups[place // LANES], place % LANES
        if home.is_categorical == is_categorical:
            group.features[lane], group.n_bins[lane] = sample.picked[first], home.n_bins[own_lane]
            group.lane_codes[lane] = (
                narrow_codes(home, own_lane, &group.row_bytes) if by_columns else codes_by_row(home, own_lane)
            )
            group.n_codes = max(group.n_codes, min(group.n_bins[lane] + home.has_missing, home.n_codes))
            group.has_missing |= home.has_missing and group.n_bins[lane] < home.n_codes
            lane += 1
        first += 1
    group.n_lanes = lane
    for lane in range(lane, LANES if lane else 0):
        group.n_bins[lane], group.lane_codes[lane] = group.n_bins[0], group.lane_codes[0]
    return first


cdef int search_picked(
    const Job* job, const Tally* tally, const Sample* sample, Scratch* scratch, Node* node
) except -1 nogil:
    """Give the node the best split of the picked features, if that beats the one it has."""
    cdef const uint8_t* lane_codes[LANES]
    cdef int64_t place, first
    cdef int is_categorical
    cdef Group group
    cdef Split best
    group.lane_codes = lane_codes
    for is_categorical in range(1 + job.has_categories):
        first = 0
        while first < sample.n_picked:
            first = pick_group(job, tally, sample, first, is_categorical, &group)
            if group.n_lanes == 0:
                break
            if is_categorical:
                search_by_levels(job, tally, &group, NULL, &node.split, scratch, &best)
            else:
                search_thresholds(tally, &group, NULL, &node.split, scratch, &best)
            if beats(tally, &best, &node.split):
                place = job.places[group.features[best.lane]]
                node.split, node.split.group, node.split.lane = best, place // LANES, place % LANES
            poll(scratch, tally.n_rows * LANES * tally.n_layers)
    return 0

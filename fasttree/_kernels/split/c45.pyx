"""C4.5's split: score each feature's candidate from its occupied bins, and choose among them.

Entropies here are in bits times weight. Weights are in cases, since the tolerances are absolute.
"""

from libc.math cimport fabs, isinf, log2
from libc.stdint cimport int32_t

from fasttree._kernels.bins.gather cimport prefetch_codes
from fasttree._kernels.bins.matrix cimport FeatureGroup, group_of, is_narrow, lane_of
from fasttree._kernels.bins.partition cimport cut_at
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport SCORED_CELLS, has_team, poll, run_tasks, take
from fasttree._kernels.criteria.criterion cimport has_class_counts
from fasttree._kernels.histogram.histogram cimport clear_histogram, count_group, count_into, rows_in
from fasttree._kernels.histogram.occupied cimport FeatureHistogram, find_occupied_bins, is_worth_counting, sums_of
from fasttree._kernels.split.search cimport clear_split


cdef enum:
    # The least work, in cells of the table, that is a task of its own.
    MIN_GROUP_TASK_CELLS = 1 << 17
    # Rows that are read a feature at a time are fetched first, if a level 2 cache will hold them.
    MAX_FETCHED_ROWS = 1 << 14

# Each side of a cut needs this share of the known weight per class, within min_cases and the cap.
cdef double SIDE_SHARE = 0.1
cdef double SIDE_CAP = 25
# A candidate competes if its gain is no further than this below the average.
cdef double AVERAGE_SLACK = 1e-3
# No margin for ties is narrower than rounding.
cdef double MIN_TIE = 1e-10


cdef struct Scoring:
    # What a node's tasks share.
    const C45Search* search
    Candidate* candidates  # By feature.


cdef struct Known:
    # A node's rows whose value is known.
    int64_t n_bins
    double n_rows
    double* class_weights  # For each class that the node has. Room for three more such vectors follows.
    double weight
    double entropy
    double node_weight
    double unit  # Turns the bins' sums into weights.
    const double* terms  # NULL unless every weight is a count that the table holds.


cdef inline double score_tolerance(const C45Params* params, double weight) noexcept nogil:
    """Gains or ratios this close tie. They are means over the cases, so a fixed margin would hide whole cases."""
    return tolerance() if params.follows_j48 else max(min(tolerance(), 1 / weight), MIN_TIE)


cdef inline double term(const double* terms, double weight) noexcept nogil:
    if terms != NULL:
        return terms[<int64_t>weight]
    return 0 if weight < tolerance() else weight * log2(weight)


cdef inline void weigh_known(
    const C45Params* params, const NodeStats* stats, const FeatureHistogram* bins, Known* known
) noexcept nogil:
    cdef const double* missing = sums_of(bins, bins.n - 1) if bins.has_missing else NULL
    cdef int64_t k, channel
    cdef double total
    known.unit = stats.gain_unit
    known.terms = params.terms if has_class_counts(stats) and stats.n_rows < params.n_terms else NULL
    known.n_bins = bins.n - bins.has_missing
    known.n_rows = stats.n_rows - (0 if missing == NULL else rows_in(&stats.channels, missing))
    known.node_weight, known.weight, known.entropy = stats.weight * known.unit, 0, 0
    for k in range(stats.n_scored):
        channel = stats.first_scored + k
        total = stats.channels.at[channel].total - (0 if missing == NULL else missing[channel])
        known.class_weights[k] = total * known.unit
        known.weight += known.class_weights[k]
        known.entropy -= term(known.terms, known.class_weights[k])
    known.entropy += term(known.terms, known.weight)


cdef inline double gain_of(const Known* known, double branch_entropy) noexcept nogil:
    cdef double fall = known.entropy - branch_entropy
    return 0 if fabs(fall * (known.weight / known.node_weight)) < tolerance() else fall / known.node_weight


cdef inline void set_ratio(const Known* known, double branch_terms, Candidate* candidate) noexcept nogil:
    """The rows that miss the value count as one more branch."""
    cdef double information = (
        term(known.terms, known.node_weight) - branch_terms - term(known.terms, known.node_weight - known.weight)
    )
    candidate.information = information / known.node_weight
    candidate.ratio = 0 if fabs(information) < tolerance() else candidate.gain / candidate.information


cdef void score_category(
    const C45Params* params, const NodeStats* stats, const FeatureHistogram* bins, const Known* known,
    Candidate* candidate
) noexcept nogil:
    cdef double weight, branch_terms = 0, class_terms = 0
    cdef int64_t bin, k, n_large = 0
    cdef const double* sums
    for bin in range(known.n_bins):
        sums, weight = sums_of(bins, bin) + stats.first_scored, 0
        for k in range(stats.n_scored):
            weight += sums[k] * known.unit
            class_terms += term(known.terms, sums[k] * known.unit)
        branch_terms += term(known.terms, weight)
        n_large += reaches(weight, params.min_cases)
    if n_large >= 2:
        candidate.is_valid, candidate.gain = True, gain_of(known, branch_terms - class_terms)
        set_ratio(known, branch_terms, candidate)


cdef inline double least_side(const C45Params* params, double known_weight) noexcept nogil:
    cdef double side = SIDE_SHARE * known_weight / params.n_declared_classes
    if reaches(params.min_cases, side):
        return params.min_cases
    return SIDE_CAP if exceeds(side, SIDE_CAP) else side


cdef inline double halfway(double low, double high) noexcept nogil:
    """Rounded as J48 rounds it, which decides the threshold when a training value lies halfway."""
    cdef double middle = low / 2 + high / 2 if isinf(low + high) else (low + high) / 2
    return middle if middle < high else low


cdef struct Cut:
    int64_t bin  # The last one on the left.
    double gain
    double left_weight
    int64_t n_admissible


cdef inline Cut scan_cuts(
    const C45Params* params, const NodeStats* stats, const FeatureHistogram* bins, const Known* known,
    const double* terms, double side
) noexcept nogil:
    """The first best cut. A record falls only to a gain that exceeds it, so the order of the scan matters."""
    cdef int64_t bin, k, n_classes = stats.n_scored
    cdef const double* totals = known.class_weights
    cdef double* left = known.class_weights + n_classes
    # Logarithms are dear, so each class keeps its terms, and the left weight that they are for.
    cdef double* kept_terms = left + n_classes
    cdef double* kept_left = kept_terms + n_classes
    cdef double entropy, gain, left_weight, right_weight, unit = known.unit
    cdef double min_gap = params.min_gap, tie = score_tolerance(params, known.node_weight)
    cdef const double* sums
    cdef Cut best = Cut(-1, 0, 0, 0)
    for k in range(n_classes):
        left[k], kept_left[k] = 0, -1
    for bin in range(known.n_bins - 1):
        sums, left_weight = sums_of(bins, bin) + stats.first_scored, 0
        for k in range(n_classes):
            left[k] += sums[k] * unit
            left_weight += left[k]
        right_weight = known.weight - left_weight
        if not reaches(right_weight, side):
            break
        if not (reaches(left_weight, side) and bins.highest[bin] + min_gap < bins.lowest[bin + 1]):
            continue
        best.n_admissible += 1
        entropy = term(terms, left_weight) + term(terms, right_weight)
        for k in range(n_classes):
            if terms != NULL or kept_left[k] != left[k]:
                kept_left[k], kept_terms[k] = left[k], term(terms, left[k]) + term(terms, totals[k] - left[k])
            entropy -= kept_terms[k]
        # Most cuts fall short of the record itself, which takes no division to see.
        if known.entropy - entropy > best.gain * known.node_weight:
            gain = gain_of(known, entropy)
            if gain - best.gain > tie:
                best.bin, best.gain, best.left_weight = bin, gain, left_weight
    return best


cdef void score_cuts(
    const C45Params* params, const NodeStats* stats, const FeatureHistogram* bins, const Known* known,
    Candidate* candidate
) noexcept nogil:
    cdef Cut cut
    cdef double side = least_side(params, known.weight)
    # J48 wants rows here as well as weight, and so cuts no number in a short table of large counts.
    if exceeds(2 * side, known.n_rows) and (params.follows_j48 or side == params.min_cases):
        return
    if known.terms == NULL:  # Each call is compiled for its own case.
        cut = scan_cuts(params, stats, bins, known, NULL, side)
    else:
        cut = scan_cuts(params, stats, bins, known, known.terms, side)
    if cut.bin < 0:
        return
    candidate.gain = cut.gain - log2(cut.n_admissible) / known.node_weight
    candidate.is_valid = candidate.gain >= score_tolerance(params, known.node_weight)
    set_ratio(
        known, term(known.terms, cut.left_weight) + term(known.terms, known.weight - cut.left_weight), candidate
    )
    candidate.threshold = halfway(bins.highest[cut.bin], bins.lowest[cut.bin + 1])


cdef int score_feature(
    const Scoring* scoring, const FeatureGroup* group, int lane, const Histogram* histogram, Scratch scratch
) except -1 nogil:
    cdef const C45Search* search = scoring.search
    cdef const NodeStats* stats = search.stats
    cdef Candidate* candidate = &scoring.candidates[group.features[lane]]
    cdef FeatureHistogram bins
    cdef Known known
    find_occupied_bins(
        search.matrix, group, lane, &stats.channels, stats.rows, stats.n_rows, histogram, &scratch, &bins
    )
    candidate.is_constant = bins.n - bins.has_missing < 2
    if not candidate.is_constant:
        known.class_weights = <double*>take(&scratch, 4 * stats.n_scored * sizeof(double))
        weigh_known(search.params, stats, &bins, &known)
        if group.is_categorical:
            score_category(search.params, stats, &bins, &known, candidate)
        else:
            score_cuts(search.params, stats, &bins, &known, candidate)
    return poll(scratch, stats.n_rows * SCORED_CELLS + bins.n * bins.n_channels)


cdef int score_group(const Scoring* scoring, int64_t g, Scratch scratch) except -1 nogil:
    """Groups are counted one by one, so that threads can share them out and constant ones are passed over."""
    cdef const C45Search* search = scoring.search
    cdef const NodeStats* stats = search.stats
    cdef const FeatureGroup* group = &search.matrix.groups[g]
    cdef Histogram own
    cdef const Histogram* histogram = &own
    cdef int lane
    if find_kept_group(search.params, search.matrix, search.histogram, g, stats.n_rows, &own):
        if search.is_blank:
            clear_histogram(&stats.channels, stats.channels.n, &own, group.n_codes)
            count_into(group, &stats.channels, stats.rows, 1, &own, scratch)
    elif is_worth_counting(group, &stats.channels, stats.n_rows):
        count_group(group, &stats.channels, stats.rows, False, &scratch, &own)
    else:
        histogram = NULL
        if not is_narrow(group) and stats.n_rows <= MAX_FETCHED_ROWS:
            prefetch_codes(group, stats.rows, stats.n_rows)
    for lane in range(group.n_lanes):
        if not search.constant_lanes[g] >> lane & 1:
            score_feature(scoring, group, lane, histogram, scratch)
    return 0


cdef int score_groups(void* shared, Scratch scratch, int64_t task, int64_t n_tasks) except -1 nogil:
    """The widest groups are the last and take longest, so they go to the first tasks."""
    cdef const Scoring* scoring = <Scoring*>shared
    cdef const C45Search* search = scoring.search
    cdef int64_t g = search.matrix.n_groups - 1 - task
    while g >= 0:
        if not is_constant_group(search.matrix, search.constant_lanes, g):
            score_group(scoring, g, scratch)
        g -= n_tasks
    return 0


cdef int32_t choose_feature(
    const C45Params* params, Candidate* candidates, int64_t n_features, double tie
) noexcept nogil:
    """The first best gain ratio among those of at least average gain, or -1."""
    cdef double total = 0, best_ratio = 0
    cdef int64_t feature, best = -1, n_averaged = 0
    for feature in range(n_features):
        if candidates[feature].is_valid and params.is_averaged[feature]:
            total += candidates[feature].gain
            n_averaged += 1
    if n_averaged == 0:
        return -1
    cdef double least_gain = total / n_averaged - AVERAGE_SLACK
    for feature in range(n_features):
        candidates[feature].competes = candidates[feature].is_valid and candidates[feature].gain >= least_gain
        if candidates[feature].competes and candidates[feature].ratio - best_ratio > tie:
            best, best_ratio = feature, candidates[feature].ratio
    return best


cdef void lower_threshold(const BinMatrix* matrix, double middle, Rule* rule) noexcept nogil:
    """A threshold comes down to a value of the training table: the top of the last bin that is wholly below it."""
    cdef const FeatureGroup* group = group_of(matrix, rule.feature)
    cut_at(matrix, middle, rule)
    rule.threshold = group.highest[group.first_bins[lane_of(matrix, rule.feature)] + rule.code]


cdef int find_c45_split(const C45Search* search, Candidate* candidates, Scratch scratch, Split* split) except -1 nogil:
    """Return whether the node has a split. `candidates` comes in as zeros, one for each feature."""
    cdef const C45Params* params = search.params
    cdef const BinMatrix* matrix = search.matrix
    cdef Scoring scoring = Scoring(search, candidates)
    cdef int64_t n_tasks = min(matrix.n_groups, search.stats.n_rows * matrix.n_groups * LANES // MIN_GROUP_TASK_CELLS)
    run_tasks(score_groups, &scoring, scratch, n_tasks if n_tasks and has_team(scratch) else 1)

    cdef double tie = score_tolerance(params, search.weight)
    cdef int32_t feature, best = choose_feature(params, candidates, matrix.n_features, tie)
    if best < 0:
        return False
    for feature in range(matrix.n_features):
        if candidates[feature].is_constant:
            search.constant_lanes[group_of(matrix, feature) - matrix.groups] |= 1 << lane_of(matrix, feature)
    clear_split(split, best, 0)
    split.rule.n_branches = params.n_branches[best]
    if not group_of(matrix, best).is_categorical:
        lower_threshold(matrix, candidates[best].threshold, &split.rule)
    return True

"""Score one feature's split of a node, from its levels.

Entropies here are in bits times weight. Weights are in cases, since the tolerances are absolute.
"""

from libc.math cimport fabs, isinf, log2
from libc.stdint cimport int64_t

from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.structs cimport COUNTS
from fasttree._kernels.c45.vertices cimport Rules, exceeds, reaches, score_tolerance, tolerance
from fasttree._kernels.counting.levels cimport sums_of
from fasttree._kernels.search.criteria cimport rows_in

# Each side of a cut needs this share of the known weight per class, within min_cases and the cap.
cdef double SIDE_SHARE = 0.1
cdef double SIDE_CAP = 25


cdef struct Known:
    # A node's rows whose value is known.
    int64_t n_levels
    double n_rows
    double* class_weights  # For each class that the tally has.
    double weight
    double entropy
    double node_weight
    double unit  # Turns the levels' sums into weights.
    const double* terms  # NULL unless every weight is a count that the table holds.


cdef inline double term(const double* terms, double weight) noexcept nogil:
    if terms != NULL:
        return terms[<int64_t>weight]
    return 0 if weight < tolerance() else weight * log2(weight)


cdef inline int weigh_known(Bench* bench, const Tally* tally, const Levels* levels, Known* known) except -1 nogil:
    """It reserves room for three more vectors of class weights after its own."""
    cdef const double* missing = sums_of(tally, levels, levels.n - 1) if levels.has_missing else NULL
    cdef int64_t k, layer
    known.class_weights = <double*>reserve(&bench.class_sums, 4 * tally.n_scored * sizeof(double))
    known.unit = 1 if tally.kind == COUNTS else 1 / tally.node.scale.weight
    known.terms = bench.rules.terms if tally.kind == COUNTS and tally.n_rows < bench.rules.n_terms else NULL
    known.n_levels = levels.n - levels.has_missing
    known.n_rows = tally.n_rows - (0 if missing == NULL else rows_in(tally, missing))
    known.node_weight, known.weight, known.entropy = tally.weight * known.unit, 0, 0
    for k in range(tally.n_scored):
        layer = tally.first_scored + k
        known.class_weights[k] = (tally.layers[layer].total - (0 if missing == NULL else missing[layer])) * known.unit
        known.weight += known.class_weights[k]
        known.entropy -= term(known.terms, known.class_weights[k])
    known.entropy += term(known.terms, known.weight)
    return 0


cdef inline double gain_of(const Known* known, double branch_entropy) noexcept nogil:
    cdef double fall = known.entropy - branch_entropy
    return 0 if fabs(fall * (known.weight / known.node_weight)) < tolerance() else fall / known.node_weight


cdef inline double ratio_of(const Known* known, double gain, double branch_terms) noexcept nogil:
    """The rows that miss the value count as one more branch."""
    cdef double information = (
        term(known.terms, known.node_weight) - branch_terms - term(known.terms, known.node_weight - known.weight)
    )
    return 0 if fabs(information) < tolerance() else gain / (information / known.node_weight)


cdef int score_category(Bench* bench, const Tally* tally, const Levels* levels, Candidate* candidate) except -1 nogil:
    cdef double weight, branch_terms = 0, class_terms = 0
    cdef int64_t level, k, n_large = 0
    cdef const double* sums
    cdef Known known
    weigh_known(bench, tally, levels, &known)
    for level in range(known.n_levels):
        sums, weight = sums_of(tally, levels, level) + tally.first_scored, 0
        for k in range(tally.n_scored):
            weight += sums[k] * known.unit
            class_terms += term(known.terms, sums[k] * known.unit)
        branch_terms += term(known.terms, weight)
        n_large += reaches(weight, bench.rules.min_cases)
    if n_large >= 2:
        candidate.is_valid, candidate.gain = True, gain_of(&known, branch_terms - class_terms)
        candidate.ratio = ratio_of(&known, candidate.gain, branch_terms)
    return 0


cdef inline double least_side(const Rules* rules, double known_weight) noexcept nogil:
    cdef double side = SIDE_SHARE * known_weight / rules.n_declared_classes
    if reaches(rules.min_cases, side):
        return rules.min_cases
    return SIDE_CAP if exceeds(side, SIDE_CAP) else side


cdef inline double halfway(double low, double high) noexcept nogil:
    """Rounded as J48 rounds it, which decides the threshold when a training value lies halfway."""
    cdef double middle = low / 2 + high / 2 if isinf(low + high) else (low + high) / 2
    return middle if middle < high else low


cdef struct Cut:
    int64_t level  # The last one on the left.
    double gain
    double left_weight
    int64_t n_admissible


cdef inline Cut scan_cuts(
    const Rules* rules, const Tally* tally, const Levels* levels, const Known* known, const double* terms, double side
) noexcept nogil:
    """The first best cut. A record falls only to a gain that exceeds it, so the order of the scan matters."""
    cdef int64_t level, k, n_classes = tally.n_scored
    cdef const double* totals = known.class_weights
    cdef double* left = known.class_weights + n_classes
    # Logarithms are dear, so each class keeps its terms, and the left weight that they are for.
    cdef double* kept_terms = left + n_classes
    cdef double* kept_left = kept_terms + n_classes
    cdef double entropy, gain, left_weight, right_weight, unit = known.unit
    cdef double min_gap = rules.min_gap, tie = score_tolerance(rules, known.node_weight)
    cdef const double* sums
    cdef Cut best = Cut(-1, 0, 0, 0)
    for k in range(n_classes):
        left[k], kept_left[k] = 0, -1
    for level in range(known.n_levels - 1):
        sums, left_weight = sums_of(tally, levels, level) + tally.first_scored, 0
        for k in range(n_classes):
            left[k] += sums[k] * unit
            left_weight += left[k]
        right_weight = known.weight - left_weight
        if not reaches(right_weight, side):
            break
        if not (reaches(left_weight, side) and levels.highest[level] + min_gap < levels.lowest[level + 1]):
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
                best.level, best.gain, best.left_weight = level, gain, left_weight
    return best


cdef int score_cuts(Bench* bench, const Tally* tally, const Levels* levels, Candidate* candidate) except -1 nogil:
    cdef Known known
    cdef Cut cut
    weigh_known(bench, tally, levels, &known)
    cdef double side = least_side(bench.rules, known.weight)
    # J48 wants rows here as well as weight, and so cuts no number in a short table of large counts.
    if exceeds(2 * side, known.n_rows) and (bench.rules.follows_j48 or side == bench.rules.min_cases):
        return 0
    if known.terms == NULL:  # Each call is compiled for its own case.
        cut = scan_cuts(bench.rules, tally, levels, &known, NULL, side)
    else:
        cut = scan_cuts(bench.rules, tally, levels, &known, known.terms, side)
    if cut.level < 0:
        return 0
    candidate.gain = cut.gain - log2(cut.n_admissible) / known.node_weight
    candidate.is_valid = candidate.gain >= score_tolerance(bench.rules, known.node_weight)
    candidate.ratio = ratio_of(
        &known, candidate.gain, term(known.terms, cut.left_weight) + term(known.terms, known.weight - cut.left_weight)
    )
    candidate.test.threshold = halfway(levels.highest[cut.level], levels.lowest[cut.level + 1])
    return 0

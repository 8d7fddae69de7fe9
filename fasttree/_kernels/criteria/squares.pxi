# Squared error. Gini impurity is the squared error of one-hot labels.

cdef double squares_split_gain(const NodeStats* stats, const double* left, double left_weight) noexcept nogil:
    """From the difference of the children's means, which unlike a difference of impurities cannot cancel."""
    cdef double difference, total = 0, right_weight = stats.weight - left_weight
    cdef const Channel* channels = stats.channels.at
    cdef int64_t k
    for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
        difference = left[k] * right_weight - (channels[k].total - left[k]) * left_weight
        total += difference * difference
    return total / (left_weight * right_weight * stats.weight)


cdef double squares_excess_gain(const NodeStats* stats, int64_t channel, double excess, double weight) noexcept nogil:
    return excess * excess / weight


cdef double squares_most_gain(const NodeStats* stats, const FeatureHistogram* bins) noexcept nogil:
    cdef const double* sums
    cdef double terms, total = 0
    cdef int64_t bin, k
    for bin in range(bins.n):
        sums, terms = sums_of(bins, bin), 0
        for k in range(stats.first_scored, stats.first_scored + stats.n_scored):
            terms += sums[k] * sums[k]
        total += terms / weight_in(stats, sums)
    return total - stats.screen.unsplit_score


cdef double gini_impurity(double share) noexcept nogil:
    return share * (1 - share)


cdef double prepare_squares(NodeStats* stats) noexcept nogil:
    cdef const Channel* channels = scored_channels(stats)
    cdef Screen* screen = &stats.screen
    cdef double total = 0, heaviest = 0, gini = 0
    cdef int64_t k
    for k in range(stats.n_scored):
        total += channels[k].total * channels[k].total
    for k in range(stats.n_scored if stats.channels.by_class else 0):
        heaviest = max(heaviest, channels[k].total)
        gini += channels[k].total * (stats.weight - channels[k].total) / stats.weight
    screen.unsplit_score = total / stats.weight
    if stats.channels.by_class:  # Each side's score is at most its heaviest class.
        stats.impurity = gini
        screen.error = min(screen.unsplit_score + gini, 2 * heaviest) * float32_error(stats)
    else:
        screen.error = (screen.unsplit_score + stats.impurity) * float32_error(stats)
    screen.is_two_class = may_screen_two_classes(stats)
    screen.offset = 0 if screen.is_two_class else screen.unsplit_score
    screen.cost = TWO_CLASS_COST if screen.is_two_class else (stats.n_scored + 1) * SCREEN_COST
    return stats.impurity


cdef Hurdle squares_hurdle(const NodeStats* stats, double gain) noexcept nogil:
    """Lowered by the most that float32 can take from a bound."""
    cdef double rounding = float32_error(stats), squares = stats.weight, square_unit = 1
    if stats.channels.has_extra:
        square_unit = 1 / stats.scale.square
        squares = stats.channels.at[stats.channels.n].total * square_unit
    cdef double slack = rounding * sqrt(squares), root = sqrt(gain) - slack if gain > 0 else 0
    if root > slack:
        return Hurdle(1, 1 / (root * root), square_unit, rounding, False, 0, 0)
    return Hurdle(0, 0, 0, rounding, False, 0, 0)


cdef Criterion SQUARED_ERROR  # Fields that are not set are 0.
SQUARED_ERROR.split_gain, SQUARED_ERROR.branch_gain = squares_split_gain, gain_by_excesses
SQUARED_ERROR.excess_gain, SQUARED_ERROR.most_gain = squares_excess_gain, squares_most_gain
SQUARED_ERROR.class_impurity = gini_impurity
SQUARED_ERROR.prepare, SQUARED_ERROR.hurdle, SQUARED_ERROR.screen = prepare_squares, squares_hurdle, SQUARES
SQUARED_ERROR.is_additive = SQUARED_ERROR.is_quadratic = True

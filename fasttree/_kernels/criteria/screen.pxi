# Score every cut in float32. The scores only pick out the cuts that could be best, for the criterion to
# decide among, so rounding here never changes a tree. Its `prepare` bounds their error.

cdef enum:
    MANTISSA_BITS = 23
    EXPONENT_BIAS = 127
    # Cuts that are filtered by their Gini gain at a time.
    FILTERED_CUTS = 256

# Keeps an empty side's 0 / 0 at 0. It is below the product of any two weights.
cdef float TINY = 2.0 ** -110
# A Newton score adds positive terms, so its few roundings change it by less than this share.
cdef float NEWTON_ERROR = 2.0 ** -19
cdef float LN_2 = 0.69314718
# The deviance's series and its closed form are both within 0.2% here, and better on their own side.
cdef float MAX_SERIES_EXCESS = 0.125


cdef inline floats multiply_add(floats a, floats b, float c) noexcept nogil:
    return fused_floats(a, b, all_floats(c))


cdef inline floats over(floats a, floats b) noexcept nogil:
    return div_floats(a, max_floats(b, all_floats(TINY)))


cdef inline floats rough_x_log2_x(floats x) noexcept nogil:
    """The logarithm is within 1.6e-5: a minimax polynomial of the mantissa, plus the exponent."""
    cdef ints bits = bits_of(x)
    cdef floats exponent = ints_to_floats(sub_ints(shift_right(bits, MANTISSA_BITS), all_ints(EXPONENT_BIAS)))
    cdef floats one = all_floats(1)
    cdef floats t = sub_floats(
        from_bits(or_ints(and_ints(bits, all_ints((1 << MANTISSA_BITS) - 1)), bits_of(one))), one
    )
    cdef floats series = multiply_add(t, all_floats(0.046385244), -0.19626938)
    series = multiply_add(t, multiply_add(t, multiply_add(t, series, 0.4175956), -0.70966274), 1.4419656)
    return mul_floats(x, fused_floats(t, series, exponent))


cdef inline floats rough_deviance(floats excess) noexcept nogil:
    cdef floats square, series, closed
    excess = max_floats(excess, all_floats(-1))
    square = mul_floats(excess, excess)
    series = multiply_add(excess, multiply_add(excess, all_floats(1.0 / 12), -1.0 / 6), 0.5)
    closed = sub_floats(mul_floats(rough_x_log2_x(add_floats(excess, all_floats(1))), all_floats(LN_2)), excess)
    return from_bits(choose_ints(
        at_least(square, all_floats(MAX_SERIES_EXCESS * MAX_SERIES_EXCESS)),
        bits_of(closed),
        bits_of(mul_floats(series, square)),
    ))


cdef inline floats deviance_gain(
    const NodeStats* stats, const doubles* sums, int64_t stride, floats left_weight, floats right_weight
) noexcept nogil:
    cdef floats gain = all_floats(0), left, right, gap
    cdef const Channel* channel
    cdef int64_t k
    for k in range(stats.n_scored):
        channel = &stats.channels.at[stats.first_scored + k]
        if channel.mean == 0:
            continue
        left = div_floats(doubles_to_floats(sums[k * stride]), left_weight)
        right = div_floats(doubles_to_floats(sub_doubles(all_doubles(channel.total), sums[k * stride])), right_weight)
        gap = mul_floats(sub_floats(left, right), all_floats(1 / (stats.weight * channel.mean)))
        left = mul_floats(left_weight, rough_deviance(mul_floats(gap, right_weight)))
        right = mul_floats(right_weight, rough_deviance(sub_floats(all_floats(0), mul_floats(gap, left_weight))))
        gain = add_floats(gain, mul_floats(add_floats(left, right), all_floats(channel.mean)))
    return gain


cdef inline floats term(floats x, ScreenKind kind) noexcept nogil:
    return rough_x_log2_x(x) if kind == ENTROPY else mul_floats(x, x)


cdef inline floats keep_legal(
    floats score, ints left_rows, ints too_few, ints too_many, float* scores
) noexcept nogil:
    cdef ints legal = and_ints(greater_ints(left_rows, too_few), greater_ints(too_many, left_rows))
    score = from_bits(choose_ints(legal, bits_of(score), bits_of(all_floats(-INFINITY))))
    (<floats*>scores)[0] = score
    return score


cdef inline floats right_term(cell left, const Channel* channel, ScreenKind kind) noexcept nogil:
    if cell is ints:
        return term(ints_to_floats(sub_ints(all_ints(channel.n_rows), left)), kind)
    else:
        return term(doubles_to_floats(sub_doubles(all_doubles(channel.total), left)), kind)


cdef inline floats screen_two_classes(
    const NodeStats* stats, const Histogram* source, const Histogram* running, int64_t n_cuts, ints too_few,
    float* scores
) noexcept nogil:
    """Gini's gain is 2 (first * n - left * all_first)**2 / (n * left * right), in half the steps."""
    cdef ints* firsts = <ints*>running.cells
    cdef ints* seconds = firsts + running.stride
    cdef const ints* first_bins = NULL if source == NULL else <ints*>plane(source, &stats.channels.at[0])
    cdef const ints* second_bins = NULL if source == NULL else <ints*>plane(source, &stats.channels.at[1])
    cdef ints first = all_ints(0), second = all_ints(0)
    cdef double factor = sqrt(2.0 / stats.n_rows)
    cdef floats by_first = all_floats(factor * stats.n_rows), by_left = all_floats(factor * stats.channels.at[0].total)
    cdef floats all_rows = all_floats(stats.n_rows), left, excess, score, best = all_floats(-INFINITY)
    cdef ints left_rows, too_many = all_ints(stats.n_rows - stats.limits.min_rows + 1)
    cdef int64_t i
    for i in range(n_cuts):
        if source == NULL:
            first, second = firsts[i], seconds[i]
        else:  # Here and not in a pass of its own, so that the arithmetic hides the wait for the histogram.
            first, second = add_ints(first, first_bins[i]), add_ints(second, second_bins[i])
            firsts[i], seconds[i] = first, second
        left_rows = add_ints(first, second)
        left = ints_to_floats(left_rows)
        excess = sub_floats(mul_floats(ints_to_floats(first), by_first), mul_floats(left, by_left))
        score = div_floats(mul_floats(excess, excess), mul_floats(left, sub_floats(all_rows, left)))
        best = max_floats(best, keep_legal(score, left_rows, too_few, too_many, scores + i * LANES))
    return best


cdef inline floats screen_planes(
    const cell* sums, const NodeStats* stats, const Histogram* running, const int32_t* chosen, int64_t n_cuts,
    ints too_few, ScreenKind kind, float* scores
) noexcept nogil:
    """The cuts in `chosen` or, without it, the first n_cuts."""
    cdef const Channel* channels = scored_channels(stats)
    cdef const ints* counts = <const ints*>running.cells
    cdef const cell* weights = NULL
    cdef int64_t i, j, k, stride = running.stride, n_scored = stats.n_scored
    cdef bint weighs_by_count = not stats.channels.by_class and stats.weight_channel == NULL
    cdef ints left_rows, all_rows = all_ints(stats.n_rows)
    cdef ints too_many = all_ints(stats.n_rows - stats.limits.min_rows + 1)
    cdef cell left, left_total, right_total
    cdef cell weight = repeated(stats.weight, sums), min_weight = repeated(stats.limits.min_weight, sums)
    cdef floats left_terms, right_terms, left_weight, right_weight, sizes, least, score, best = all_floats(-INFINITY)
    cdef bint is_ratio = kind == ENTROPY and stats.criterion.is_ratio
    cdef floats impurity = all_floats(stats.impurity), error = all_floats(stats.screen.entropy_error)
    cdef floats whole = rough_x_log2_x(all_floats(stats.weight)) if is_ratio else error
    cdef floats l2 = all_floats(scaled_l2(stats))

    if stats.weight_channel != NULL:
        weights = <const cell*>plane(running, stats.weight_channel)
    for j in range(n_cuts):
        i = j if chosen == NULL else chosen[j]
        left_total = sums[i]
        left_terms = term(to_floats[cell](left_total), kind)
        right_terms = right_term[cell](left_total, &channels[0], kind)
        for k in range(1, n_scored):
            left = sums[k * stride + i]
            left_total = plus[cell](left_total, left)
            left_terms = add_floats(left_terms, term(to_floats[cell](left), kind))
            right_terms = add_floats(right_terms, right_term[cell](left, &channels[k], kind))

        if cell is ints:
            left_rows = left_total
        else:
            left_rows = counts[i]
        if cell is ints or weighs_by_count:
            left_weight = ints_to_floats(left_rows)
            right_weight = ints_to_floats(sub_ints(all_rows, left_rows))
        else:
            if weights != NULL:
                left_total = weights[i]
            right_total = minus[cell](weight, left_total)
            left_weight = to_floats[cell](left_total)
            right_weight = to_floats[cell](right_total)
            if stats.limits.min_weight > 0:
                # Rounding keeps the sign of a difference, so this test is exact.
                left_rows = and_ints(left_rows, and_ints(
                    at_least(to_floats[cell](minus[cell](left_total, min_weight)), all_floats(0)),
                    at_least(to_floats[cell](minus[cell](right_total, min_weight)), all_floats(0)),
                ))

        if kind == DEVIANCE:
            score = deviance_gain(stats, <const doubles*>sums + i, stride, left_weight, right_weight)
        elif kind == NEWTON:
            left_weight, right_weight = add_floats(left_weight, l2), add_floats(right_weight, l2)
            score = add_floats(div_floats(left_terms, left_weight), div_floats(right_terms, right_weight))
            score = mul_floats(score, all_floats(1 + NEWTON_ERROR))
        elif kind == ENTROPY:
            sizes = add_floats(rough_x_log2_x(left_weight), rough_x_log2_x(right_weight))
            score = sub_floats(add_floats(left_terms, right_terms), sizes)
            if is_ratio:
                score, sizes = add_floats(score, impurity), sub_floats(whole, sizes)
                least = over(sub_floats(score, error), add_floats(sizes, error))
                best = max_floats(best, keep_legal(least, left_rows, too_few, too_many, scores + i * LANES))
                score = over(add_floats(score, error), sub_floats(sizes, error))
                keep_legal(score, left_rows, too_few, too_many, scores + i * LANES)
                continue
        else:
            score = div_floats(
                add_floats(mul_floats(left_terms, right_weight), mul_floats(right_terms, left_weight)),
                mul_floats(left_weight, right_weight),
            )
        best = max_floats(best, keep_legal(score, left_rows, too_few, too_many, scores + i * LANES))
    return best


cdef inline float highest_of(floats lanes) noexcept nogil:
    cdef float highest = (<float*>&lanes)[0]
    cdef int lane
    for lane in range(1, LANES):
        highest = max(highest, (<float*>&lanes)[lane])
    return highest


cdef inline floats least_gini(const NodeStats* stats, double cutoff) noexcept nogil:
    """The Gini score without which a cut's entropy score cannot reach the cutoff."""
    cdef double gain = cutoff - stats.screen.offset - stats.screen.error / 2
    return all_floats(max(gain / stats.screen.entropy_per_gini - stats.weight * float32_error(stats), -FLT_MAX))


cdef inline float rescore_as_entropy(
    const NodeStats* stats, const Histogram* running, int64_t n_cuts, ints too_few, floats gini, double cutoff,
    float* scores
) noexcept nogil:
    """Replace Gini scores, whose highest in each lane is `gini`. Only cuts that could win take logarithms."""
    cdef int32_t chosen[FILTERED_CUTS + 1]
    cdef const ints* sums = <const ints*>running.cells
    cdef floats* rows = <floats*>scores
    cdef floats best, least = all_floats(highest_of(gini))
    cdef int64_t i, n_chosen, first = 0
    cdef int32_t top = 0
    if not lane_bits(at_least(gini, least_gini(stats, cutoff))):
        return -INFINITY
    while not lane_bits(at_least(rows[top], least)):
        top += 1
    best = screen_planes(sums, stats, running, &top, 1, too_few, ENTROPY, scores)
    cdef floats top_scores = rows[top]
    least, rows[top] = least_gini(stats, max(cutoff, highest_of(best) - stats.screen.error)), all_floats(-INFINITY)
    while first < n_cuts:
        n_chosen = 0
        for i in range(first, min(first + FILTERED_CUTS, n_cuts)):
            chosen[n_chosen] = i
            n_chosen += lane_bits(at_least(rows[i], least)) != 0
            rows[i] = all_floats(-INFINITY)
        best = max_floats(best, screen_planes(sums, stats, running, chosen, n_chosen, too_few, ENTROPY, scores))
        first += FILTERED_CUTS
    rows[top] = top_scores
    return highest_of(best)


cdef float screen(
    const NodeStats* stats, const Histogram* source, const Histogram* running, int64_t n_cuts, int lanes, double cutoff,
    float* scores
) noexcept nogil:
    """Fill scores[cut][lane] and return the highest. Illegal cuts, and lanes not set in `lanes`, get -inf.

    So may cuts that are below `cutoff`, or too far below the highest to be the best.
    If there is a histogram in `source`, `running` is first filled from it. The error in a gain ratio varies
    by cut, as does that in a Newton score, which is why their screens give limits.
    """
    cdef int32_t[LANES] lane_flags = [1, 2, 4, 8, 16, 32, 64, 128]
    cdef ints in_play = greater_ints(and_ints((<ints*>lane_flags)[0], all_ints(lanes)), all_ints(0))
    cdef ints too_few = choose_ints(in_play, all_ints(stats.limits.min_rows - 1), all_ints(INT32_MAX))
    cdef const char* sums = plane(running, &stats.channels.at[stats.first_scored])
    cdef ScreenKind kind = stats.criterion.screen
    cdef floats best
    cdef int64_t i

    if source != NULL and (kind == NO_SCREEN or not stats.screen.is_two_class):
        accumulate(&stats.channels, source, NULL, n_cuts, running)
    if kind == BY_GAIN:
        return screen_by_gain(stats, running, n_cuts, lanes, scores)
    if kind == NO_SCREEN:
        best = from_bits(choose_ints(in_play, bits_of(all_floats(INFINITY)), bits_of(all_floats(-INFINITY))))
        for i in range(n_cuts):
            (<floats*>scores)[i] = best
        return -INFINITY
    if stats.screen.is_two_class:
        best = screen_two_classes(stats, source, running, n_cuts, too_few, scores)
        if kind == ENTROPY:
            return rescore_as_entropy(stats, running, n_cuts, too_few, best, cutoff, scores)
    elif has_class_counts(stats) and kind == ENTROPY:
        best = screen_planes(<ints*>sums, stats, running, NULL, n_cuts, too_few, ENTROPY, scores)
    elif has_class_counts(stats):
        best = screen_planes(<ints*>sums, stats, running, NULL, n_cuts, too_few, SQUARES, scores)
    elif kind == NEWTON:
        best = screen_planes(<doubles*>sums, stats, running, NULL, n_cuts, too_few, NEWTON, scores)
        return highest_of(best) * (1 - 3 * NEWTON_ERROR)
    elif kind == DEVIANCE:
        best = screen_planes(<doubles*>sums, stats, running, NULL, n_cuts, too_few, DEVIANCE, scores)
    elif kind == ENTROPY:
        best = screen_planes(<doubles*>sums, stats, running, NULL, n_cuts, too_few, ENTROPY, scores)
    else:
        best = screen_planes(<doubles*>sums, stats, running, NULL, n_cuts, too_few, SQUARES, scores)
    return highest_of(best)


cdef int64_t select_passing(const float* scores, int64_t n_cuts, float cutoff, int32_t* cells) noexcept nogil:
    """List cut * LANES + lane for the scores that reach `cutoff`, and return how many there are."""
    cdef int64_t i, n_passing = 0
    cdef int passing
    for i in range(n_cuts):
        passing = lane_bits(at_least((<const floats*>scores)[i], all_floats(cutoff)))
        while passing:
            cells[n_passing] = i * LANES + lowest_bit(passing)
            n_passing += 1
            passing &= passing - 1
    return n_passing

# Bound what any cut inside a bin could gain. docs/algorithm.md derives both bounds.


cdef struct Parts:
    # One channel's total, divided by a bin.
    floats before
    floats inside
    floats after


cdef inline Parts divide_total(cell up_to, cell inside, double total) noexcept nogil:
    cdef Parts parts
    parts.before = to_floats[cell](minus[cell](up_to, inside))
    parts.inside = to_floats[cell](inside)
    parts.after = to_floats[cell](minus[cell](repeated(total, &inside), up_to))
    return parts


cdef inline cell read_bin(const cell* like, const Histogram* planes, const Channel* channel, int64_t i) noexcept nogil:
    return (<const cell*>plane(planes, channel))[i]


cdef inline floats squares_margin(
    const cell* like, const NodeStats* stats, const Histogram* bins, const Histogram* running, int64_t i, Parts weight,
    const Hurdle* hurdle
) noexcept nogil:
    """Not negative if sqrt(the better edge's gain) + sqrt(the bin's scatter * its leverage) is high enough."""
    cdef floats zero = all_floats(0), four = all_floats(4)
    cdef floats low_right = add_floats(weight.inside, weight.after)
    cdef floats high_left = add_floats(weight.before, weight.inside)
    cdef floats by_low = over(all_floats(1), mul_floats(weight.before, low_right))
    cdef floats by_high = over(all_floats(1), mul_floats(high_left, weight.after))
    cdef floats by_inside = over(all_floats(1), weight.inside)
    cdef floats low = zero, high = zero, explained = zero, squares = weight.inside, gap
    cdef const Channel* channel
    cdef Parts sums
    cdef int64_t k
    for k in range(stats.n_scored):
        channel = &stats.channels.at[stats.first_scored + k]
        sums = divide_total(read_bin(like, running, channel, i), read_bin(like, bins, channel, i), channel.total)
        gap = sub_floats(
            mul_floats(sums.before, low_right), mul_floats(add_floats(sums.inside, sums.after), weight.before)
        )
        low = add_floats(low, mul_floats(gap, mul_floats(gap, by_low)))
        gap = sub_floats(
            mul_floats(add_floats(sums.before, sums.inside), weight.after), mul_floats(sums.after, high_left)
        )
        high = add_floats(high, mul_floats(gap, mul_floats(gap, by_high)))
        explained = add_floats(explained, mul_floats(sums.inside, mul_floats(sums.inside, by_inside)))
    if stats.channels.has_extra:
        squares = doubles_to_floats((<const doubles*>plane(bins, &stats.channels.at[stats.channels.n]))[i])
        squares = mul_floats(squares, all_floats(hurdle.square_unit))

    cdef floats scatter = sub_floats(mul_floats(squares, all_floats(1 + hurdle.rounding)), explained)
    cdef floats left = add_floats(mul_floats(four, weight.before), weight.inside)
    cdef floats right = add_floats(mul_floats(four, weight.after), weight.inside)
    cdef floats leverage = over(mul_floats(weight.inside, add_floats(left, right)), mul_floats(left, right))
    cdef floats edge = mul_floats(max_floats(low, high), all_floats(hurdle.unit / stats.weight))
    cdef floats extra = mul_floats(mul_floats(max_floats(scatter, zero), all_floats(hurdle.unit)), leverage)
    # Squared twice, which does away with the roots.
    gap = max_floats(sub_floats(all_floats(hurdle.height), add_floats(edge, extra)), zero)
    return sub_floats(mul_floats(mul_floats(four, edge), extra), mul_floats(gap, gap))


cdef inline floats corner_margin(floats a, floats b, floats other_a, floats other_b, floats scale) noexcept nogil:
    cdef floats gap = sub_floats(mul_floats(a, other_b), mul_floats(b, other_a))
    cdef floats sides = mul_floats(add_floats(a, b), add_floats(other_a, other_b))
    return sub_floats(mul_floats(gap, mul_floats(gap, scale)), sides)


cdef inline int pass_corners(Parts a, Parts b, floats scale) noexcept nogil:
    """The lanes in which a node of two classes could clear the hurdle, where gap² × scale > left × right.

    Gain is convex in the classes' weights on the left, so it is highest where each has all or none of the bin there.
    """
    cdef floats a_up_to = add_floats(a.before, a.inside), a_onward = add_floats(a.inside, a.after)
    cdef floats b_up_to = add_floats(b.before, b.inside), b_onward = add_floats(b.inside, b.after)
    cdef floats edges = max_floats(
        corner_margin(a.before, b.before, a_onward, b_onward, scale),
        corner_margin(a_up_to, b_up_to, a.after, b.after, scale),
    )
    cdef floats inside = max_floats(
        corner_margin(a_up_to, b.before, a.after, b_onward, scale),
        corner_margin(a.before, b_up_to, a_onward, b.after, scale),
    )
    return lane_bits(at_least(all_floats(0), max_floats(edges, inside))) ^ 0xFF


cdef inline floats entropy_term(floats left, floats left_weight, floats right, floats right_weight) noexcept nogil:
    return add_floats(
        mul_floats(left_weight, rough_x_log2_x(over(left, left_weight))),
        mul_floats(right_weight, rough_x_log2_x(over(right, right_weight))),
    )


cdef inline floats entropy_margin(
    cell inside_weight, const NodeStats* stats, const Histogram* bins, const Histogram* running, int64_t i,
    Parts weight, const Hurdle* hurdle
) noexcept nogil:
    """The better edge's score plus, for each class, what its better corner adds; less the hurdle."""
    cdef floats low_score = all_floats(0), high_score = all_floats(0), extra = all_floats(0)
    cdef floats low_right = add_floats(weight.inside, weight.after)
    cdef floats high_left = add_floats(weight.before, weight.inside)
    cdef floats by_inside = over(all_floats(1), weight.inside)
    cdef floats up_to, onward, others, low, high, first, last, rise
    cdef const Channel* channel
    cdef cell inside
    cdef Parts own
    cdef int64_t k
    for k in range(stats.n_scored):
        channel = &stats.channels.at[stats.first_scored + k]
        inside = read_bin(&inside_weight, bins, channel, i)
        own = divide_total(read_bin(&inside_weight, running, channel, i), inside, channel.total)
        up_to, onward = add_floats(own.before, own.inside), add_floats(own.inside, own.after)
        others = to_floats[cell](minus[cell](inside_weight, inside))
        low = entropy_term(own.before, weight.before, onward, low_right)
        high = entropy_term(up_to, high_left, own.after, weight.after)
        # The cuts if the class came first in the bin, and if it came last.
        first = entropy_term(up_to, add_floats(weight.before, own.inside), own.after, add_floats(weight.after, others))
        last = entropy_term(own.before, add_floats(weight.before, others), onward, add_floats(weight.after, own.inside))
        rise = mul_floats(sub_floats(high, low), mul_floats(own.inside, by_inside))
        first, last = sub_floats(sub_floats(first, low), rise), add_floats(sub_floats(last, high), rise)
        extra = add_floats(extra, max_floats(max_floats(first, last), all_floats(0)))
        low_score, high_score = add_floats(low_score, low), add_floats(high_score, high)
    if hurdle.ratio > 0:  # Split information is concave, so inside the bin it is above its chord.
        low = add_floats(rough_x_log2_x(weight.before), rough_x_log2_x(low_right))
        high = add_floats(rough_x_log2_x(high_left), rough_x_log2_x(weight.after))
        low_score = add_floats(low_score, mul_floats(low, all_floats(hurdle.ratio)))
        high_score = add_floats(high_score, mul_floats(high, all_floats(hurdle.ratio)))
    return sub_floats(add_floats(max_floats(low_score, high_score), extra), all_floats(hurdle.entropy_score))


cdef inline void bound_planes(
    const cell* like, const NodeStats* stats, const Histogram* bins, const Histogram* running, int64_t n_bins,
    int in_play, const Hurdle* hurdle, uint8_t* open_lanes
) noexcept nogil:
    cdef bint weighs_by_count = not stats.channels.by_class and stats.weight_channel == NULL
    cdef int64_t i, k, first_weight = stats.first_scored if stats.channels.by_class else stats.channels.n - 1
    cdef ints rows_up_to, rows_inside
    cdef cell up_to, inside
    cdef Parts weight
    cdef int lanes, min_rows = stats.limits.min_rows
    cdef bint has_corners = hurdle.height > 0 and stats.channels.by_class and stats.n_scored == 2
    cdef const Channel* classes = scored_channels(stats)
    cdef const cell* up_to_a = <const cell*>plane(running, classes)
    cdef const cell* up_to_b = <const cell*>plane(running, classes + has_corners)
    cdef const cell* in_a = <const cell*>plane(bins, classes)
    cdef const cell* in_b = <const cell*>plane(bins, classes + has_corners)
    cdef double total_a = classes[0].total, total_b = classes[has_corners].total
    cdef floats scale = all_floats(2 * hurdle.unit / stats.weight)
    for i in range(n_bins):
        lanes = in_play
        if has_corners:
            lanes &= pass_corners(
                divide_total(up_to_a[i], in_a[i], total_a), divide_total(up_to_b[i], in_b[i], total_b), scale
            )
            if not lanes:
                continue
        up_to = inside = repeated(0, like)
        for k in range(first_weight, stats.channels.n):
            up_to = plus[cell](up_to, read_bin(like, running, &stats.channels.at[k], i))
            inside = plus[cell](inside, read_bin(like, bins, &stats.channels.at[k], i))
        if cell is ints:
            rows_up_to, rows_inside = up_to, inside
        else:
            rows_up_to, rows_inside = (<const ints*>running.cells)[i], (<const ints*>bins.cells)[i]
        # A bin needs two rows, and a cut between them that leaves enough on each side.
        lanes &= lane_bits(and_ints(
            and_ints(greater_ints(rows_inside, all_ints(min_rows > 0)), greater_ints(rows_up_to, all_ints(min_rows))),
            greater_ints(all_ints(stats.n_rows - min_rows), sub_ints(rows_up_to, rows_inside)),
        ))
        if not lanes:
            continue
        if weighs_by_count:
            weight = divide_total(rows_up_to, rows_inside, stats.weight)
        else:
            weight = divide_total(up_to, inside, stats.weight)
        if hurdle.height > 0 and not has_corners:
            lanes &= lane_bits(at_least(squares_margin(like, stats, bins, running, i, weight, hurdle), all_floats(0)))
        if hurdle.has_entropy_score and lanes:
            lanes &= lane_bits(at_least(entropy_margin(inside, stats, bins, running, i, weight, hurdle), all_floats(0)))
        open_lanes[i] |= lanes


cdef void bound(
    const NodeStats* stats, const Histogram* bins, const Histogram* running, int64_t n_bins, int in_play,
    const Hurdle* hurdle, uint8_t* open_lanes
) noexcept nogil:
    """Set a bit in open_lanes[bin] for each lane in which a cut inside that bin might clear the hurdle.

    If a side may have no rows, the cuts at a bin's edges count too.
    """
    if has_class_counts(stats):
        bound_planes(<ints*>NULL, stats, bins, running, n_bins, in_play, hurdle, open_lanes)
    else:
        bound_planes(<doubles*>NULL, stats, bins, running, n_bins, in_play, hurdle, open_lanes)


cdef CriterionLoops OWN_CRITERION_LOOPS = CriterionLoops(screen, select_passing, bound)

# Vector loops that turn rows or histograms into running sums: running[cut][lane] is what goes left.

cdef enum:
    # Cuts compared with each loaded row; enough independent sums to fill the vector units.
    CUTS_AT_ONCE = 4


cdef inline void combine_plane(cell* into, const cell* other, int64_t n_bins, bint subtract) noexcept nogil:
    cdef int64_t i
    for i in range(n_bins):
        into[i] = minus[cell](into[i], other[i]) if subtract else plus[cell](into[i], other[i])


cdef void combine(
    const Channels* channels, const FeatureGroup* group, const Histogram* into, const Histogram* other, bint subtract
) noexcept nogil:
    cdef const Channel* channel
    cdef int64_t k, n_bins = group.n_codes
    for k in range(count_channels(channels, group)):
        channel = &channels.at[k]
        if channel.values == NULL:
            combine_plane(<ints*>plane(into, channel), <ints*>plane(other, channel), n_bins, subtract)
        else:
            combine_plane(<doubles*>plane(into, channel), <doubles*>plane(other, channel), n_bins, subtract)


cdef inline void accumulate_plane(cell* running, const cell* source, cell* carry, int64_t n) noexcept nogil:
    cdef cell total = repeated(0, running)
    cdef int64_t i
    if carry != NULL:
        total = carry[0]
    for i in range(n):
        total = plus[cell](total, source[i])
        running[i] = total
    if carry != NULL:
        carry[0] = total


cdef void accumulate(
    const Channels* channels, const Histogram* source, const Histogram* carry, int64_t n_bins, const Histogram* running
) noexcept nogil:
    """Prefix sums over bins. They start from `carry`, if there is one, and leave their totals in it."""
    cdef const Channel* channel
    cdef char* start
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        start = NULL if carry == NULL else plane(carry, channel)
        if channel.values == NULL:
            accumulate_plane(<ints*>plane(running, channel), <ints*>plane(source, channel), <ints*>start, n_bins)
        else:
            accumulate_plane(
                <doubles*>plane(running, channel), <doubles*>plane(source, channel), <doubles*>start, n_bins
            )


cdef inline void compare_plane(
    cell* running, const Channel* channel, const ints* packed, const ints* cuts, int64_t n_cuts
) noexcept nogil:
    cdef cell sums[CUTS_AT_ONCE]
    cdef ints beyond
    cdef int64_t first = 0, i, j
    while first < n_cuts:
        for j in range(CUTS_AT_ONCE):
            if cell is ints:  # Counts start full and lose the rows beyond the cut, since a true mask is -1.
                sums[j] = all_ints(channel.n_rows)
            else:
                sums[j] = all_doubles(0)
        for i in range(channel.start, channel.stop):
            for j in range(CUTS_AT_ONCE):
                beyond = greater_ints(packed[i], cuts[first + j])
                if cell is ints:
                    sums[j] = add_ints(sums[j], beyond)
                else:
                    sums[j] = add_doubles(sums[j], unless(beyond, all_doubles(channel.values[i])))
        for j in range(CUTS_AT_ONCE):
            running[first + j] = sums[j]
        first += CUTS_AT_ONCE


cdef void compare(
    const Channels* channels, const uint32_t* packed, const uint32_t* cuts, int64_t n_cuts, const Histogram* running
) noexcept nogil:
    """Running sums by comparing every row with every cut: no histogram to clear, and no branch to miss."""
    cdef const Channel* channel
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        if channel.values == NULL:
            compare_plane(<ints*>plane(running, channel), channel, <ints*>packed, <ints*>cuts, n_cuts)
        else:
            compare_plane(<doubles*>plane(running, channel), channel, <ints*>packed, <ints*>cuts, n_cuts)


cdef inline void add_rest(cell* running, const cell* known, double total, int64_t n_cuts) noexcept nogil:
    cdef cell rest = minus[cell](repeated(total, running), known[0])
    cdef int64_t i
    for i in range(n_cuts):
        running[i] = plus[cell](running[i], rest)


cdef void add_missing(
    const Channels* channels, const Histogram* known, int64_t n_cuts, const Histogram* running
) noexcept nogil:
    """Move the rows that `known` leaves out to the left of every cut."""
    cdef const Channel* channel
    cdef int64_t k
    for k in range(channels.n):
        channel = &channels.at[k]
        if channel.values == NULL:
            add_rest(<ints*>plane(running, channel), <ints*>plane(known, channel), channel.total, n_cuts)
        else:
            add_rest(<doubles*>plane(running, channel), <doubles*>plane(known, channel), channel.total, n_cuts)


cdef HistogramLoops OWN_HISTOGRAM_LOOPS = HistogramLoops(combine, accumulate, compare, add_missing)

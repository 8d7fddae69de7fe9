# Vector loops that turn rows or histograms into running sums: running[cut][lane] is what goes left.

cdef enum:
    # Cuts compared with each loaded row; enough independent sums to fill the vector units.
    CUTS_AT_ONCE = 4


cdef void add_shorts(const uint16_t* shorts, int64_t n_codes, int sign, int32_t* cells) noexcept nogil:
    """Add shorts[lane][code] to cells[code][lane]. In two steps, because compilers vectorise each."""
    cdef uint16_t together[NARROW_CODES * LANES]
    cdef int64_t i, lane
    for i in range(n_codes):
        for lane in range(LANES):
            together[i * LANES + lane] = shorts[lane * SHORT_STRIDE + i]
    for i in range(n_codes * LANES):
        cells[i] += together[i] if sign > 0 else -together[i]


cdef inline void combine_plane(cell* into, const cell* other, int64_t n_bins, bint subtract) noexcept nogil:
    cdef int64_t i
    for i in range(n_bins):
        into[i] = minus[cell](into[i], other[i]) if subtract else plus[cell](into[i], other[i])


cdef void combine(
    const Tally* tally, const Group* group, const Planes* into, const Planes* other, bint subtract
) noexcept nogil:
    cdef const Layer* layer
    cdef int64_t k, n_bins = group.n_codes
    for k in range(stored_layers(tally, group)):
        layer = &tally.layers[k]
        if layer.values == NULL:
            combine_plane(<ints*>plane(into, layer), <ints*>plane(other, layer), n_bins, subtract)
        else:
            combine_plane(<doubles*>plane(into, layer), <doubles*>plane(other, layer), n_bins, subtract)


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
    const Tally* tally, const Planes* source, const Planes* carry, int64_t n_bins, const Planes* running
) noexcept nogil:
    """Prefix sums over bins. They start from `carry`, if there is one, and leave their totals in it."""
    cdef const Layer* layer
    cdef char* start
    cdef int64_t k
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        start = NULL if carry == NULL else plane(carry, layer)
        if layer.values == NULL:
            accumulate_plane(<ints*>plane(running, layer), <ints*>plane(source, layer), <ints*>start, n_bins)
        else:
            accumulate_plane(
                <doubles*>plane(running, layer), <doubles*>plane(source, layer), <doubles*>start, n_bins
            )


cdef void pack(const Tally* tally, const Group* group, uint32_t* packed) noexcept nogil:
    """Copy a group's codes of the node's rows together, as packed[row][lane]."""
    cdef const uint8_t* codes = group.codes
    cdef const row_t* rows = tally.rows
    cdef int64_t i, row_bytes = group.row_bytes
    cdef bint is_wide = group.is_wide
    cdef int lane
    if group.lane_codes != NULL:
        for i in range(tally.n_rows):
            (<ints*>packed)[i] = all_ints(0)
        for lane in range(group.n_lanes):
            codes = group.lane_codes[lane]
            for i in range(tally.n_rows):
                packed[i * LANES + lane] = codes[rows[i] * row_bytes]
        return
    for i in range(tally.n_rows):
        if is_wide:
            (<ints*>packed)[i] = (<const ints*>(codes + rows[i] * row_bytes))[0]
        else:
            (<ints*>packed)[i] = widen_bytes(codes + rows[i] * row_bytes)


cdef inline void compare_plane(
    cell* running, const Layer* layer, const ints* packed, const ints* cuts, int64_t n_cuts
) noexcept nogil:
    cdef cell sums[CUTS_AT_ONCE]
    cdef ints beyond
    cdef int64_t first = 0, i, j
    while first < n_cuts:
        for j in range(CUTS_AT_ONCE):
            if cell is ints:  # Counts start full and lose the rows beyond the cut, since a true mask is -1.
                sums[j] = all_ints(layer.n_rows)
            else:
                sums[j] = all_doubles(0)
        for i in range(layer.start, layer.stop):
            for j in range(CUTS_AT_ONCE):
                beyond = greater_ints(packed[i], cuts[first + j])
                if cell is ints:
                    sums[j] = add_ints(sums[j], beyond)
                else:
                    sums[j] = add_doubles(sums[j], unless(beyond, all_doubles(layer.values[i])))
        for j in range(CUTS_AT_ONCE):
            running[first + j] = sums[j]
        first += CUTS_AT_ONCE


cdef void compare(
    const Tally* tally, const uint32_t* packed, const uint32_t* cuts, int64_t n_cuts, const Planes* running
) noexcept nogil:
    """Running sums by comparing every row with every cut: no histogram to clear, and no branch to miss."""
    cdef const Layer* layer
    cdef int64_t k
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        if layer.values == NULL:
            compare_plane(<ints*>plane(running, layer), layer, <ints*>packed, <ints*>cuts, n_cuts)
        else:
            compare_plane(<doubles*>plane(running, layer), layer, <ints*>packed, <ints*>cuts, n_cuts)


cdef inline void add_rest(cell* running, const cell* known, double total, int64_t n_cuts) noexcept nogil:
    cdef cell rest = minus[cell](repeated(total, running), known[0])
    cdef int64_t i
    for i in range(n_cuts):
        running[i] = plus[cell](running[i], rest)


cdef void add_missing(
    const Tally* tally, const Planes* known, int64_t n_cuts, const Planes* running
) noexcept nogil:
    """Move the rows that `known` leaves out to the left of every cut."""
    cdef const Layer* layer
    cdef int64_t k
    for k in range(tally.n_layers):
        layer = &tally.layers[k]
        if layer.values == NULL:
            add_rest(<ints*>plane(running, layer), <ints*>plane(known, layer), layer.total, n_cuts)
        else:
            add_rest(<doubles*>plane(running, layer), <doubles*>plane(known, layer), layer.total, n_cuts)

# Check a caller's codes and copy them into a bin matrix. A bin's value is its code.

cdef enum:
    # Rows that are read for every feature before the next ones, so that either order of the array stays in cache.
    TILE_ROWS = 256
    # A feature's kind is a sum of these. Groups hold one kind each, and come in this order.
    CATEGORICAL = 1
    WIDE = 2
    N_KINDS = 4


cdef inline uint64_t read_code(const CodeArray* source, int64_t row, int64_t feature) noexcept nogil:
    """Strides need not keep a code aligned."""
    cdef const char* cell = source.codes + row * source.row_stride + feature * source.feature_stride
    cdef uint16_t two
    cdef uint32_t four
    cdef uint64_t eight
    if source.code_bytes == 1:
        return <uint8_t>cell[0]
    if source.code_bytes == 2:
        return (<uint16_t*>memcpy(&two, cell, 2))[0]
    if source.code_bytes == 4:
        return (<uint32_t*>memcpy(&four, cell, 4))[0]
    return (<uint64_t*>memcpy(&eight, cell, 8))[0]


cdef bint check_codes(CodeArray source, uint8_t* has_missing) noexcept nogil:
    """Return whether all are in range, and mark the features that have the code for missing values."""
    cdef int64_t row, feature, start = 0
    cdef uint64_t highest
    while start < source.n_rows:
        for feature in range(source.n_features):
            highest = 0
            for row in range(start, min(start + TILE_ROWS, source.n_rows)):
                highest = max(highest, read_code(&source, row, feature))
            if highest > <uint64_t>source.n_bins[feature]:
                return False
            has_missing[feature] |= highest == <uint64_t>source.n_bins[feature]
        start += TILE_ROWS
    return True


cdef int64_t form_groups(
    const CodeArray* source, const uint8_t* has_missing, FeatureGroup* groups, int32_t* places, BinMatrix* matrix
) noexcept nogil:
    """Everything about the groups but where their codes and values are. Return the most codes of any."""
    cdef int64_t kind, feature, n_codes, lane, most_codes = 0
    cdef FeatureGroup* group
    cdef bint is_categorical
    for kind in range(N_KINDS):
        group = NULL
        for feature in range(source.n_features):
            n_codes = source.n_bins[feature] + has_missing[feature]
            is_categorical = source.is_categorical != NULL and source.is_categorical[feature] != 0
            if kind != WIDE * (n_codes > NARROW_CODES) + CATEGORICAL * is_categorical:
                continue
            if group == NULL or group.n_lanes == LANES:
                group = &groups[matrix.n_groups]
                group.is_wide, group.is_categorical = kind >= WIDE, is_categorical
                matrix.n_groups += 1
                matrix.narrow_bytes += 0 if group.is_wide else LANES
            places[feature] = (group - groups) * LANES + group.n_lanes
            for lane in range(group.n_lanes, LANES):
                group.features[lane] = group.column_of[lane] = feature
                group.n_bins[lane] = source.n_bins[feature]
            group.n_lanes += 1
            group.n_codes, most_codes = max(group.n_codes, n_codes), max(most_codes, n_codes)
            group.has_missing |= has_missing[feature]
            matrix.has_categories |= is_categorical
            matrix.wide_bytes += sizeof(uint32_t) if group.is_wide else 0
    return most_codes


cdef void copy_tile(CodeArray source, FeatureGroup group, int64_t start, int64_t stop) noexcept nogil:
    cdef uint8_t* codes = <uint8_t*>group.codes
    cdef int64_t row, lane, feature
    cdef uint8_t* column
    for lane in range(group.n_lanes if group.is_wide else LANES):
        feature = group.features[lane]
        if group.is_wide:
            for row in range(start, stop):
                (<uint32_t*>(codes + row * group.row_bytes))[lane] = read_code(&source, row, feature)
        else:
            column = <uint8_t*>group.columns + feature * group.column_bytes
            for row in range(start, stop):
                column[row] = read_code(&source, row, feature)
                codes[row * group.row_bytes + lane] = column[row]


cdef int copy_codes(
    const CodeArray* source, const uint8_t* has_missing, Scratch* scratch, BinMatrix* matrix
) except -1 nogil:
    """They must have passed check_codes."""
    cdef int64_t i, n_wide = 0, start = 0, n_rows = source.n_rows, n_features = source.n_features
    cdef FeatureGroup* groups = <FeatureGroup*>take_zeros(
        scratch, (n_features // LANES + N_KINDS) * sizeof(FeatureGroup)
    )
    cdef int32_t* places = <int32_t*>take(scratch, n_features * sizeof(int32_t))
    memset(matrix, 0, sizeof(BinMatrix))
    matrix.n_rows, matrix.n_features, matrix.groups, matrix.places = n_rows, n_features, groups, places
    cdef int64_t n_codes = form_groups(source, has_missing, groups, places, matrix)
    cdef double* bin_values = <double*>take(scratch, n_codes * sizeof(double))
    cdef uint8_t* columns = <uint8_t*>take(scratch, n_features * n_rows)
    matrix.narrow = <uint8_t*>take(scratch, n_rows * matrix.narrow_bytes)
    matrix.wide = <uint8_t*>take_zeros(scratch, (n_rows + LANES) * matrix.wide_bytes)
    for i in range(n_codes):
        bin_values[i] = i
    for i in range(matrix.n_groups):
        groups[i].lowest = groups[i].highest = bin_values
        if groups[i].is_wide:
            groups[i].codes, groups[i].row_bytes = matrix.wide + n_wide * sizeof(uint32_t), matrix.wide_bytes
            n_wide += groups[i].n_lanes
        else:
            groups[i].codes, groups[i].row_bytes = matrix.narrow + i * LANES, matrix.narrow_bytes
            groups[i].columns, groups[i].column_bytes = columns, n_rows
    while start < n_rows:
        for i in range(matrix.n_groups):
            copy_tile(source[0], groups[i], start, min(start + TILE_ROWS, n_rows))
        start += TILE_ROWS
    return 0

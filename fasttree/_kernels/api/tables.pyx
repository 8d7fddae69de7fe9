"""The C API's tables: a view of a BinnedTable, or a caller's codes copied into the same layout."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from fasttree._kernels.api.failures cimport guarded
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport release_all, reserve, reserve_zeros
from fasttree._kernels.common.structs cimport NARROW_CODES
from fasttree._kernels.counting.values cimport midway
from fasttree._kernels.growth.job cimport describe_table
from fasttree.engine cimport (
    FASTTREE_BAD_ARGUMENT,
    FASTTREE_BAD_CODE,
    FASTTREE_BAD_FEATURE,
    FASTTREE_MAX_BINS,
    FASTTREE_NO_MEMORY,
    FASTTREE_OK,
)

cnp.import_array()


cdef enum:
    # Rows that are read for every feature before the next ones, so that either order of the matrix stays in cache.
    TILE_ROWS = 256
    # A feature's sort is a sum of these. Groups hold one sort each, and come in this order.
    CATEGORICAL = 1
    WIDE = 2
    N_SORTS = 4


cdef struct Source:
    Table* table
    const char* codes
    int64_t code_bytes
    int64_t row_stride
    int64_t feature_stride
    const int64_t* n_bins
    const uint8_t* is_categorical


cdef inline uint64_t read_code(const Source* source, int64_t row, int64_t feature) noexcept nogil:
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


cdef int check_codes(Source source, uint8_t* has_missing) noexcept nogil:
    cdef int64_t row, feature, start = 0, n_rows = source.table.job.n_rows
    cdef uint64_t highest
    while start < n_rows:
        for feature in range(source.table.job.n_features):
            highest = 0
            for row in range(start, min(start + TILE_ROWS, n_rows)):
                highest = max(highest, read_code(&source, row, feature))
            if highest > <uint64_t>source.n_bins[feature]:
                return FASTTREE_BAD_CODE
            has_missing[feature] |= highest == <uint64_t>source.n_bins[feature]
        start += TILE_ROWS
    return FASTTREE_OK


cdef int form_groups(const Source* source) except -1 nogil:
    """Everything about the groups but where their codes are."""
    cdef Table* table = source.table
    cdef Job* job = &table.job
    cdef Group* groups = <Group*>reserve_zeros(
        &table.memory.groups, (job.n_features // LANES + N_SORTS) * sizeof(Group)
    )
    cdef int32_t* places = <int32_t*>reserve(&table.memory.places, job.n_features * sizeof(int32_t))
    cdef int64_t sort, feature, n_codes, lane
    cdef Group* group
    cdef bint is_categorical
    job.groups, job.places = groups, places
    for sort in range(N_SORTS):
        group = NULL
        for feature in range(job.n_features):
            n_codes = source.n_bins[feature] + table.has_missing[feature]
            is_categorical = source.is_categorical != NULL and source.is_categorical[feature] != 0
            if sort != WIDE * (n_codes > NARROW_CODES) + CATEGORICAL * is_categorical:
                continue
            if group == NULL or group.n_lanes == LANES:
                group = &groups[job.n_groups]
                group.is_wide, group.is_categorical = sort >= WIDE, is_categorical
                job.n_groups += 1
                job.narrow_bytes += 0 if group.is_wide else LANES
            places[feature] = (group - groups) * LANES + group.n_lanes
            for lane in range(group.n_lanes, LANES):
                group.features[lane], group.n_bins[lane] = feature, source.n_bins[feature]
            group.n_lanes += 1
            group.n_codes, table.n_codes = max(group.n_codes, n_codes), max(table.n_codes, n_codes)
            group.has_missing |= table.has_missing[feature]
            job.has_categories |= is_categorical
            job.wide_bytes += sizeof(uint32_t) if group.is_wide else 0
    return 0


cdef int give_room(Table* table) except -1 nogil:
    cdef Job* job = &table.job
    cdef double* bin_values = <double*>reserve(&table.memory.bin_values, table.n_codes * sizeof(double))
    cdef uint8_t* columns = <uint8_t*>reserve(&table.memory.columns, job.n_features * job.n_rows)
    cdef int64_t i, n_wide = 0
    cdef Group* group
    job.narrow = <uint8_t*>reserve(&table.memory.narrow, job.n_rows * job.narrow_bytes)
    job.wide = <uint8_t*>reserve_zeros(&table.memory.wide, (job.n_rows + LANES) * job.wide_bytes)
    for i in range(table.n_codes):
        bin_values[i] = i
    for i in range(job.n_groups):
        group = <Group*>&job.groups[i]
        group.lowest = group.highest = bin_values
        if group.is_wide:
            group.codes, group.row_bytes = job.wide + n_wide * sizeof(uint32_t), job.wide_bytes
            n_wide += group.n_lanes
        else:
            group.codes, group.row_bytes = job.narrow + i * LANES, job.narrow_bytes
            group.columns, group.column_bytes = columns, job.n_rows
    return 0


cdef void copy_tile(Source source, Group group, int64_t start, int64_t stop) noexcept nogil:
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


cdef int fill_table(void* call) except -1 nogil:
    cdef const Source* source = <Source*>call
    cdef Table* table = source.table
    cdef int64_t g, start = 0
    table.has_missing = <uint8_t*>reserve_zeros(&table.memory.has_missing, table.job.n_features)
    if check_codes(source[0], <uint8_t*>table.has_missing) != FASTTREE_OK:
        return FASTTREE_BAD_CODE
    form_groups(source)
    give_room(table)
    while start < table.job.n_rows:
        for g in range(table.job.n_groups):
            copy_tile(source[0], table.job.groups[g], start, min(start + TILE_ROWS, table.job.n_rows))
        start += TILE_ROWS
    return FASTTREE_OK


cdef int table_new(
    const void* codes, int64_t code_bytes, int64_t n_rows, int64_t n_features, int64_t row_stride,
    int64_t feature_stride, const int64_t* n_bins, const uint8_t* is_categorical, fasttree_table** table
) noexcept nogil:
    cdef int64_t feature
    if codes == NULL or n_bins == NULL or table == NULL or code_bytes not in (1, 2, 4, 8):
        return FASTTREE_BAD_ARGUMENT
    if not (1 <= n_rows <= MAX_ROWS and 1 <= n_features <= MAX_FEATURES):
        return FASTTREE_BAD_ARGUMENT
    for feature in range(n_features):
        if not 1 <= n_bins[feature] <= FASTTREE_MAX_BINS:
            return FASTTREE_BAD_ARGUMENT
    cdef Table* made = <Table*>calloc(1, sizeof(Table))
    if made == NULL:
        return FASTTREE_NO_MEMORY
    made.job.n_rows, made.job.n_features = n_rows, n_features
    cdef Source source = Source(made, <char*>codes, code_bytes, row_stride, feature_stride, n_bins, is_categorical)
    cdef int status = guarded(fill_table, &source)
    if status == FASTTREE_OK:
        table[0] = <fasttree_table*>made
    else:
        table_free(<fasttree_table*>made)
    return status


cdef void table_free(fasttree_table* table) noexcept nogil:
    if table != NULL:
        release_all(&(<Table*>table).memory, sizeof(TableMemory))
    free(table)


cdef inline void report(int64_t* place, int64_t number) noexcept nogil:
    if place != NULL:
        place[0] = number


cdef int table_shape(
    const fasttree_table* table, int64_t* n_rows, int64_t* n_features, int64_t* n_codes
) noexcept nogil:
    if table == NULL:
        return FASTTREE_BAD_ARGUMENT
    report(n_rows, (<Table*>table).job.n_rows)
    report(n_features, (<Table*>table).job.n_features)
    report(n_codes, (<Table*>table).n_codes)
    return FASTTREE_OK


cdef int table_feature(
    const fasttree_table* table, int64_t feature, int64_t* n_bins, int64_t* is_categorical
) noexcept nogil:
    if table == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef const Job* job = &(<Table*>table).job
    if not 0 <= feature < job.n_features:
        return FASTTREE_BAD_FEATURE
    report(n_bins, count_bins(job, feature))
    report(is_categorical, group_of(job, feature).is_categorical)
    return FASTTREE_OK


cdef class TableHandle:
    """A BinnedTable as a fasttree_table. One with coarse groups is only for finding leaves."""

    def __init__(self, binned):
        cdef Table* table = &self.table
        cdef int64_t g
        self.binned = binned
        describe_table(&table.job, binned, &table.memory.groups, &table.memory.sources, &table.memory.places)
        table.job.n_rows, table.has_missing = binned.n_rows, <uint8_t*>data_of(binned.has_missing, cnp.NPY_BOOL)
        for g in range(table.job.n_groups):
            table.n_codes = max(table.n_codes, table.job.groups[g].n_codes)

    def __dealloc__(self):
        release_all(&self.table.memory, sizeof(TableMemory))

    @property
    def address(self):
        return <size_t>&self.table

    @property
    def n_codes(self):
        return self.table.n_codes

    def find_edges(self, int64_t feature):
        """The threshold that a tree puts between each two neighbouring bins."""
        cdef const Group* group = group_of(&self.table.job, feature)
        cdef int64_t i, first = group.first_bins[lane_of(&self.table.job, feature)]
        edges = new_array(count_bins(&self.table.job, feature) - 1, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(edges, cnp.NPY_FLOAT64)
        for i in range(len(edges)):
            out[i] = midway(group.highest[first + i], group.lowest[first + i + 1])
        return edges

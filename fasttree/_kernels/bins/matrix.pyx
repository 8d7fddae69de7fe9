"""Make bin matrices: a view of a binned table, a copy of some codes or rows, or a group of some features."""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport CACHE_LINE
from fasttree._kernels.common.columns cimport find_column, view_array
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.types cimport NARROW_CODES, PREFETCH_ROWS
from fasttree._kernels.common.workspace cimport take, take_zeros

cnp.import_array()

GROUP_SIZE = LANES


cdef enum:
    # Rows up to this long are copied sooner than memcpy is called.
    MAX_WORDWISE_BYTES = 64


cdef int describe_group(const BinMatrix* matrix, table, layout, FeatureGroup* group) except -1:
    cdef const int64_t* offsets = <int64_t*>data_of(table.bin_offsets, cnp.NPY_INT64)
    cdef const uint8_t* has_missing = <uint8_t*>data_of(table.has_missing, cnp.NPY_BOOL)
    cdef int32_t feature
    cdef int lane
    memset(group, 0, sizeof(FeatureGroup))
    group.is_wide, group.is_categorical, group.is_coarse = layout.is_wide, layout.is_categorical, layout.is_coarse
    group.lowest = <double*>data_of(table.bin_lowest, cnp.NPY_FLOAT64)
    group.highest = <double*>data_of(table.bin_highest, cnp.NPY_FLOAT64)
    if group.is_wide:
        group.codes, group.row_bytes = matrix.wide + <int64_t>layout.position * sizeof(uint32_t), matrix.wide_bytes
    else:
        group.codes, group.row_bytes = matrix.narrow + <int64_t>layout.position, matrix.narrow_bytes
    if not group.is_wide and table.columns is not None:
        group.columns, group.column_bytes = <uint8_t*>data_of(table.columns, cnp.NPY_UINT8), table.columns.shape[1]
    group.n_lanes = len(layout.features)
    for lane in range(LANES):
        feature = layout.features[min(lane, group.n_lanes - 1)]
        group.features[lane], group.first_bins[lane] = feature, offsets[feature]
        group.n_bins[lane] = offsets[feature + 1] - offsets[feature]
        group.column_of[lane] = feature if table.sparse is None else table.find_dense_number(feature)
        group.n_codes = max(group.n_codes, group.n_bins[lane] + has_missing[feature])
        group.has_missing |= has_missing[feature]
    return 0


cdef const SparseCodes* view_sparse(codes, SparseCodes* sparse) except NULL:
    sparse.row_offsets = <int64_t*>data_of(codes.row_offsets, cnp.NPY_INT64)
    sparse.stored = <StoredCode*>data_of(codes.stored, cnp.NPY_UINT32)
    sparse.bin_offsets = <int64_t*>data_of(codes.bin_offsets, cnp.NPY_INT64)
    sparse.zero_codes = <uint32_t*>data_of(codes.zero_codes, cnp.NPY_UINT32)
    sparse.marks = <uint8_t*>data_of(codes.marks, cnp.NPY_UINT8)
    view_array(codes.lowest, &sparse.lowest)
    view_array(codes.highest, &sparse.highest)
    return sparse


cdef class MatrixView:
    """A BinnedTable as a BinMatrix."""

    def __init__(self, table):
        cdef BinMatrix* matrix = &self.matrix
        cdef int64_t g, lane, feature, n_groups = len(table.groups), n_features = len(table.has_missing)
        cdef int64_t size = (n_groups + 1) * sizeof(FeatureGroup) + n_features * (sizeof(Column) + sizeof(int32_t))
        self.table, self.memory = table, new_array(size, cnp.NPY_UINT8)
        cdef FeatureGroup* groups = <FeatureGroup*>data_of(self.memory, cnp.NPY_UINT8)
        cdef Column* sources = <Column*>(groups + n_groups + 1)
        cdef int32_t* places = <int32_t*>(sources + n_features)
        matrix.n_rows, matrix.n_features, matrix.n_groups = table.n_rows, n_features, n_groups
        matrix.groups, matrix.sources, matrix.places = groups, sources, places
        matrix.narrow, matrix.narrow_bytes = <uint8_t*>data_of(table.narrow, cnp.NPY_UINT8), table.narrow.shape[1]
        matrix.wide = <uint8_t*>data_of(table.wide, cnp.NPY_UINT32)
        matrix.wide_bytes = table.wide.shape[1] * sizeof(uint32_t)
        if table.sparse is not None:
            matrix.sparse = view_sparse(table.sparse, &self.sparse)
            memset(groups + n_groups, 0, sizeof(FeatureGroup))
            for feature in range(n_features):
                places[feature] = n_groups * LANES
        for g in range(n_groups):
            describe_group(matrix, table, table.groups[g], &groups[g])
            matrix.has_categories |= groups[g].is_categorical
            matrix.has_coarse_groups |= groups[g].is_coarse
            for lane in range(groups[g].n_lanes):
                places[groups[g].features[lane]] = g * LANES + lane
                if groups[g].is_coarse:
                    find_column(table.values, groups[g].features[lane], &sources[groups[g].features[lane]])


include "caller_codes.pxi"


cdef void* copy_rows(
    const void* source, int64_t row_bytes, const row_t* rows, int64_t n, Scratch* scratch
) except NULL nogil:
    """With room after them for a vector's load."""
    cdef char* copy = <char*>take(scratch, n * row_bytes + LANES * sizeof(uint32_t))
    cdef const char* row
    cdef int64_t i, word
    for i in range(min(n, <int64_t>PREFETCH_ROWS)):
        prefetch(<const char*>source + rows[i] * row_bytes)
    for i in range(n if row_bytes else 0):
        prefetch(<const char*>source + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes)
        row = <const char*>source + rows[i] * row_bytes
        if row_bytes % 8 or row_bytes > MAX_WORDWISE_BYTES:
            memcpy(copy + i * row_bytes, row, row_bytes)
        else:
            for word in range(MAX_WORDWISE_BYTES // 8):
                if 8 * word == row_bytes:
                    break
                memcpy(copy + i * row_bytes + 8 * word, row + 8 * word, 8)
    return copy


cdef int take_rows(
    const BinMatrix* matrix, const row_t* rows, int64_t n, Scratch* scratch, BinMatrix* copy
) except -1 nogil:
    """A matrix of some rows, in their order."""
    cdef int64_t g, n_groups = matrix.n_groups + (matrix.sparse != NULL)
    cdef FeatureGroup* groups = <FeatureGroup*>take(scratch, n_groups * sizeof(FeatureGroup))
    copy[0] = matrix[0]
    copy.n_rows, copy.groups = n, groups
    copy.narrow = <uint8_t*>copy_rows(matrix.narrow, matrix.narrow_bytes, rows, n, scratch)
    copy.wide = <uint8_t*>copy_rows(matrix.wide, matrix.wide_bytes, rows, n, scratch)
    if matrix.origins != NULL:
        copy.origins = <row_t*>copy_rows(matrix.origins, sizeof(row_t), rows, n, scratch)
    elif matrix.has_coarse_groups or matrix.sparse != NULL:
        copy.origins = <row_t*>memcpy(take(scratch, n * sizeof(row_t)), rows, n * sizeof(row_t))
    memcpy(groups, matrix.groups, n_groups * sizeof(FeatureGroup))
    for g in range(matrix.n_groups):
        groups[g].columns = NULL
        if groups[g].is_wide:
            groups[g].codes = copy.wide + (groups[g].codes - matrix.wide)
        else:
            groups[g].codes = copy.narrow + (groups[g].codes - matrix.narrow)
    return 0


cdef int64_t pick_group(
    const BinMatrix* matrix, const int32_t* features, int64_t n_features, int64_t first, bint is_categorical,
    int64_t n_rows, PickedGroup* picked
) noexcept nogil:
    """Fill a group with narrow features of one kind, from features[first] on, and return where it stopped.

    It serves to count the features that a node of `n_rows` has sampled, and has no bin values.
    """
    cdef const FeatureGroup* source = group_of(matrix, features[first])
    cdef FeatureGroup* group = &picked.group
    cdef int64_t own_lane, lane = 0
    # Whichever of the two copies has the codes in fewer cache lines.
    cdef int64_t column_lines = n_features * min(n_rows, matrix.n_rows // CACHE_LINE)
    cdef int64_t row_lines = n_rows * min(n_features, source.row_bytes // CACHE_LINE + 1)
    cdef bint by_columns = source.columns != NULL and column_lines < row_lines
    group.row_bytes, group.columns, group.lane_codes = 1 if by_columns else source.row_bytes, NULL, picked.lane_codes
    group.is_categorical = is_categorical
    group.is_wide = group.is_coarse = group.has_missing = group.n_codes = 0
    while first < n_features and lane < LANES:
        source, own_lane = group_of(matrix, features[first]), lane_of(matrix, features[first])
        if source.is_categorical == is_categorical:
            group.features[lane], group.n_bins[lane] = features[first], source.n_bins[own_lane]
            group.lane_codes[lane] = (
                closest_codes(source, own_lane, &group.row_bytes) if by_columns else codes_by_row(source, own_lane)
            )
            group.n_codes = max(group.n_codes, min(group.n_bins[lane] + source.has_missing, source.n_codes))
            group.has_missing |= source.has_missing and group.n_bins[lane] < source.n_codes
            lane += 1
        first += 1
    group.n_lanes = lane
    for lane in range(lane, LANES if lane else 0):
        group.n_bins[lane], group.lane_codes[lane] = group.n_bins[0], group.lane_codes[0]
    return first

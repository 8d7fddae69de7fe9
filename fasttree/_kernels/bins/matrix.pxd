from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fasttree._kernels.common.columns cimport Column
from fasttree._kernels.common.types cimport LANES, row_t
from fasttree._kernels.common.workspace cimport Scratch


cdef struct FeatureGroup:
    # Up to LANES features of one kind. A feature's bins are codes 0 to n_bins - 1, and code n_bins means missing.
    int n_lanes
    int32_t features[LANES]
    int32_t n_bins[LANES]
    int64_t n_codes
    bint is_categorical
    bint is_coarse  # Its bins merge values, and the search is to look inside them. Its codes fit a byte.
    bint has_missing
    # Each bin's extreme values, a lane's from first_bins[lane] on. A last bin may reach above its highest.
    const double* lowest
    const double* highest
    int64_t first_bins[LANES]

    # The rest is for this folder alone. The codes are neighbours in a row, and a load of all LANES is in bounds.
    const uint8_t* codes
    int64_t row_bytes
    bint is_wide  # uint32 codes, not uint8.
    # The same codes by column, a lane's at columns + column_of[lane] * column_bytes. NULL if there is no such copy.
    const uint8_t* columns
    int32_t column_of[LANES]
    int64_t column_bytes
    # For features that a node has picked out of several narrow groups: each lane's own `codes`. Else NULL.
    const uint8_t** lane_codes


cdef struct StoredCode:
    int32_t feature
    uint32_t code


cdef struct SparseCodes:
    # As in _data/binning/sparse.py. sparse.pxd reads them.
    const int64_t* row_offsets
    const StoredCode* stored
    const int64_t* bin_offsets
    const uint32_t* zero_codes
    const uint8_t* marks
    Column lowest
    Column highest


cdef struct BinMatrix:
    int64_t n_rows
    int64_t n_features
    const FeatureGroup* groups
    int64_t n_groups
    const int32_t* places  # By feature: its group * LANES + its lane. A sparse one's is a blank after the last group.
    bint has_categories
    bint has_coarse_groups

    # The rest is for this folder alone: the matrices that the groups point into, and the bytes in a row of each.
    const uint8_t* narrow
    const uint8_t* wide
    int64_t narrow_bytes
    int64_t wide_bytes
    # Where coarse groups find their values: row i of feature f is in sources[f], at origins[i] or else at i.
    const Column* sources
    const row_t* origins
    const SparseCodes* sparse  # NULL if no feature is sparse. Its rows go by the origins too.


cdef struct PickedGroup:
    FeatureGroup group
    const uint8_t* lane_codes[LANES]


cdef struct CodeArray:
    # A caller's unsigned codes, of 1, 2, 4 or 8 bytes each. Strides are in bytes.
    const char* codes
    int64_t code_bytes
    int64_t n_rows
    int64_t n_features
    int64_t row_stride
    int64_t feature_stride
    const int64_t* n_bins
    const uint8_t* is_categorical  # NULL if no feature is.


cdef class MatrixView:
    cdef BinMatrix matrix
    cdef SparseCodes sparse
    cdef object table
    cdef object memory


cdef bint check_codes(CodeArray source, uint8_t* has_missing) noexcept nogil
cdef int copy_codes(
    const CodeArray* source, const uint8_t* has_missing, Scratch* scratch, BinMatrix* matrix
) except -1 nogil
cdef void* copy_rows(
    const void* source, int64_t row_bytes, const row_t* rows, int64_t n, Scratch* scratch
) except NULL nogil
cdef int take_rows(
    const BinMatrix* matrix, const row_t* rows, int64_t n, Scratch* scratch, BinMatrix* copy
) except -1 nogil
cdef int64_t pick_group(
    const BinMatrix* matrix, const int32_t* features, int64_t n_features, int64_t first, bint is_categorical,
    int64_t n_rows, PickedGroup* picked
) noexcept nogil


cdef inline const FeatureGroup* group_of(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return &matrix.groups[<uint32_t>matrix.places[feature] // LANES]


cdef inline int lane_of(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return <uint32_t>matrix.places[feature] % LANES


cdef inline int32_t n_bins_of(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    """This is also the feature's code for a missing value."""
    return group_of(matrix, feature).n_bins[lane_of(matrix, feature)]


cdef inline int64_t bytes_per_row(const BinMatrix* matrix) noexcept nogil:
    return matrix.narrow_bytes + matrix.wide_bytes


cdef inline bint is_narrow(const FeatureGroup* group) noexcept nogil:
    """Whether its codes can be read as bytes, and pick_group takes its features."""
    return not group.is_wide


cdef inline bint merges_values(const FeatureGroup* group, int64_t lane, int64_t code) noexcept nogil:
    """Whether a code of a coarse group may stand for several values."""
    cdef int64_t i = group.first_bins[lane] + code
    return code == group.n_bins[lane] - 1 or (code < group.n_bins[lane] and group.lowest[i] < group.highest[i])


cdef inline const uint8_t* codes_by_row(const FeatureGroup* group, int64_t lane) noexcept nogil:
    """One feature's code in row 0. Its others follow at group.row_bytes."""
    if group.lane_codes != NULL:
        return group.lane_codes[lane]
    return group.codes + lane * (sizeof(uint32_t) if group.is_wide else 1)


cdef inline const uint8_t* closest_codes(const FeatureGroup* group, int64_t lane, int64_t* row_bytes) noexcept nogil:
    """Where one feature's codes are closest together, and the step between them."""
    if group.columns == NULL:
        row_bytes[0] = group.row_bytes
        return codes_by_row(group, lane)
    row_bytes[0] = 1
    return group.columns + group.column_of[lane] * group.column_bytes

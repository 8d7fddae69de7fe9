from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.bins.encoder_vector cimport EncoderLoops
from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup, closest_codes
from fasttree._kernels.bins.vector cimport BinLoops
from fasttree._kernels.common.compiler cimport prefetch
from fasttree._kernels.common.sorting cimport Keyed
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch


cdef struct FeatureValues:
    # Some of a node's rows, in their order, in one feature.
    int64_t n
    const uint32_t* positions  # Among the node's rows. NULL if all are here.
    uint8_t* codes  # NULL unless the group is narrow.
    const double* values  # NaN where missing.


cdef struct OpenRows:
    # The rows of a node that lie in an open bin of any feature of a group.
    int64_t n
    uint32_t* positions
    uint8_t* lanes  # A bit for each feature in which that is so.


# isa/ fills these.
cdef BinLoops bin_loops
cdef EncoderLoops encoder_loops

cdef double value_at(const BinMatrix* matrix, int64_t feature, row_t row) noexcept nogil
cdef void read_codes(const FeatureGroup* group, int lane, const row_t* rows, int64_t n, uint32_t* codes) noexcept nogil
cdef int read_narrow_codes(
    const FeatureGroup* group, int lane, const row_t* rows, int64_t n, Scratch* scratch, FeatureValues* found
) except -1 nogil
cdef int read_true_values(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, Scratch* scratch, FeatureValues* found
) except -1 nogil
cdef int read_bin_tops(
    const FeatureGroup* group, int lane, const row_t* rows, Scratch* scratch, FeatureValues* found
) except -1 nogil
cdef int read_feature(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n, Scratch* scratch, FeatureValues* found
) except -1 nogil
cdef int read_open_bins(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n_rows, const uint8_t* open_lanes,
    Scratch* scratch, FeatureValues* found
) except -1 nogil
cdef int find_open_rows(
    const FeatureGroup* group, const row_t* rows, int64_t n_rows, const uint8_t* open_lanes, Scratch* scratch,
    OpenRows* found
) except -1 nogil
cdef int read_open_rows(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, const OpenRows* open_rows, Scratch* scratch,
    FeatureValues* found
) except -1 nogil
cdef Keyed* sort_by_value(const FeatureValues* found, Scratch* scratch, int64_t* n_known) except NULL nogil
cdef int bin_exactly(BinMatrix* copy, const row_t* rows, Scratch* scratch) except -1 nogil


cdef inline bint find_code_range(
    const FeatureGroup* group, int lane, const row_t* rows, int64_t n, int64_t most_codes, uint8_t* first, uint8_t* last
) noexcept nogil:
    """Return whether some rows of a narrow feature lie within so many codes, which most do not show in a few reads."""
    cdef int64_t i, row_bytes
    cdef const uint8_t* codes = closest_codes(group, lane, &row_bytes)
    cdef uint8_t code, lowest = codes[rows[n - 1] * row_bytes], highest = lowest
    for i in range(n):
        code = codes[rows[i] * row_bytes]
        lowest, highest = min(lowest, code), max(highest, code)
        if highest - lowest >= most_codes:
            return False
    first[0], last[0] = lowest, highest
    return True


cdef inline void prefetch_codes(const FeatureGroup* group, const row_t* rows, int64_t n) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        prefetch(group.codes + rows[i] * group.row_bytes)

from libc.stdint cimport int64_t, uint8_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.structs cimport LANES, Group, Job
from fasttree.engine cimport fasttree_table


cdef enum:
    # As in a Dataset.
    MAX_ROWS = (1 << 30) - 1
    MAX_FEATURES = (1 << 28) - 1


cdef struct TableMemory:
    Buffer groups
    Buffer sources
    Buffer places
    Buffer has_missing
    Buffer narrow
    Buffer wide
    Buffer columns
    Buffer bin_values


cdef struct Table:
    # A fasttree_table.
    Job job  # Only its fields about the table are set. n_rows is all the rows.
    const uint8_t* has_missing
    int64_t n_codes
    TableMemory memory


cdef class TableHandle:
    cdef Table table
    cdef object binned  # What `table` points into.


cdef int table_new(
    const void* codes, int64_t code_bytes, int64_t n_rows, int64_t n_features, int64_t row_stride,
    int64_t feature_stride, const int64_t* n_bins, const uint8_t* is_categorical, fasttree_table** table
) noexcept nogil
cdef void table_free(fasttree_table* table) noexcept nogil
cdef int table_shape(const fasttree_table* table, int64_t* n_rows, int64_t* n_features, int64_t* n_codes) noexcept nogil
cdef int table_feature(
    const fasttree_table* table, int64_t feature, int64_t* n_bins, int64_t* is_categorical
) noexcept nogil


cdef inline const Group* group_of(const Job* job, int64_t feature) noexcept nogil:
    return &job.groups[job.places[feature] // LANES]


cdef inline int lane_of(const Job* job, int64_t feature) noexcept nogil:
    return job.places[feature] % LANES


cdef inline int64_t count_bins(const Job* job, int64_t feature) noexcept nogil:
    return group_of(job, feature).n_bins[lane_of(job, feature)]


cdef inline int64_t count_codes(const Table* table, int64_t feature) noexcept nogil:
    return count_bins(&table.job, feature) + table.has_missing[feature]

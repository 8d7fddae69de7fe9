from libc.stdint cimport int64_t

from fasttree._kernels.api.tables cimport Table
from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.structs cimport Job
from fasttree._kernels.growth.records cimport Records
from fasttree._kernels.growth.workspace cimport Workspace
from fasttree.engine cimport fasttree_context, fasttree_table


cdef struct ContextMemory:
    Buffer groups
    Buffer rows
    Buffer labels
    Buffer cursors
    Buffer ranks
    Buffer histogram
    Buffer levels


cdef struct Context:
    # A fasttree_context. Its job's rows are those of the call in progress.
    const Table* table
    Job job
    bint has_target
    double min_leaf_weight
    const int64_t* labels  # The caller's. The job has a checked copy of those in use.
    Workspace space
    Records records
    ContextMemory memory


cdef struct Selection:
    # Rows or features, as a caller gives them.
    const int64_t* listed  # NULL for the first n.
    int64_t n


cdef int context_new(const fasttree_table* table, fasttree_context** context) noexcept nogil
cdef void context_free(fasttree_context* context) noexcept nogil
cdef int set_classes(
    fasttree_context* context, const int64_t* labels, int64_t n_classes, const double* weights, int64_t criterion
) noexcept nogil
cdef int set_values(
    fasttree_context* context, const double* values, int64_t n_outputs, const double* weights, int64_t criterion
) noexcept nogil
cdef int set_leaf_limits(fasttree_context* context, int64_t min_rows, double min_weight) noexcept nogil

cdef int load_rows(Context* context, Selection rows) except -1 nogil
cdef int load_node(Context* context, Selection rows) except -1 nogil
cdef int check_features(const Context* context, Selection features) noexcept nogil


cdef inline int64_t selected(Selection selection, int64_t i) noexcept nogil:
    return i if selection.listed == NULL else selection.listed[i]

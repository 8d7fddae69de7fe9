from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.bins.constants cimport Constants
from fasttree._kernels.bins.matrix cimport BinMatrix
from fasttree._kernels.bins.partition cimport Rule
from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.common.workspace cimport Scratch, Worker
from fasttree._kernels.criteria.criterion cimport NodeStats, Scale
from fasttree._kernels.criteria.stats cimport Summary
from fasttree._kernels.grow.problem cimport GrowthParams, Problem, TrainingData
from fasttree._kernels.grow.records cimport Log, Records
from fasttree._kernels.histogram.histogram cimport HistogramPool, StoredHistogram
from fasttree._kernels.split.find cimport FeatureSampler
from fasttree._kernels.split.held cimport HeldColumns
from fasttree._kernels.split.search cimport Split, SplitParams


cdef struct Node:
    # A node that is not finished. It owns rows[start:stop], its histogram, its held columns and its split's rule.
    int64_t start
    int64_t stop
    int64_t depth
    uint64_t seed
    int64_t parent  # Its parent's `record`.
    int32_t branch
    int64_t record  # Its number in the logs.
    Scale scale
    Constants constants
    # What monotonic constraints let it predict: the target, or the first class's share.
    double lower
    double upper
    StoredHistogram histogram
    HeldColumns* held
    Split split
    bint is_finished  # It is a leaf that was logged when its parent was divided. Its rows are not in order.
    double decrease  # The split's gain in the caller's units.


cdef struct Growth:
    # One thread's state while a tree grows.
    const SplitParams* split_params
    const GrowthParams* params
    HistogramPool pool
    FeatureSampler sampler
    Records* records
    int64_t log_number
    Buffer stack  # Of nodes, which own their memory wherever an error leaves them.
    Node parent  # The one that has left the stack to be divided.
    int32_t* stage  # Where it notes its Stage for a profiler, or NULL.


cdef class NodeHandle:
    cdef Node node


cdef class TreeWorker(Worker):
    cdef Growth growth
    cdef Problem problem
    cdef readonly Log log


# That of masks.pxi, which isa/ compiles.
cdef int (*mask_loop)(Growth* growth, const TrainingData* data, Node* root, Scratch scratch) except -1 nogil

cdef int open_root(
    const TrainingData* data, const SplitParams* params, Scratch* scratch, NodeStats* stats, Summary* summary
) except -1 nogil
cdef int log_node(
    Records* records, int64_t log_number, Node* node, const Summary* summary, int64_t n_rows
) except -1 nogil
cdef int divide_rows(
    const BinMatrix* matrix, const SplitParams* params, row_t* rows, row_t* spare, int64_t n, Scratch scratch,
    Rule* rule, int64_t* sizes
) except -1 nogil
cdef int search_node(Growth* growth, const TrainingData* data, Node* node, Scratch scratch) except -1 nogil
cdef int push_children(
    Growth* growth, const TrainingData* data, Node* node, const int64_t* sizes, int64_t min_kept_rows, Scratch scratch
) except -1 nogil
cdef void release_node(Node* node) noexcept nogil
cdef void release_stack(Growth* growth) noexcept nogil
cdef int log_split(Records* records, const Node* node) except -1 nogil
cdef int start_children(
    Records* records, const SplitParams* params, Node* node, const int64_t* sizes, Node* children
) except -1 nogil


cdef inline void start_root(int64_t n_rows, uint64_t seed, Node* root) noexcept nogil:
    memset(root, 0, sizeof(Node))
    root.stop, root.seed, root.parent, root.lower, root.upper = n_rows, seed, -1, -INFINITY, INFINITY


cdef inline bint may_split_rows(const GrowthParams* params, int64_t depth, int64_t n_rows) noexcept nogil:
    return depth < params.max_depth and n_rows >= params.min_rows_to_split


cdef inline bint may_split(const GrowthParams* params, const Node* node) noexcept nogil:
    return may_split_rows(params, node.depth, node.stop - node.start)


cdef inline int32_t largest_branch(const int64_t* sizes, int32_t n_branches) noexcept nogil:
    """Among equals, the last."""
    cdef int32_t branch, largest = 0
    for branch in range(n_branches):
        largest = branch if sizes[branch] >= sizes[largest] else largest
    return largest

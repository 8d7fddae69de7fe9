from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from fasttree._kernels.bins.partition cimport Rule, Segment
from fasttree._kernels.common.buffers cimport Buffer, append
from fasttree._kernels.criteria.stats cimport Share


cdef enum:
    # A record's number is its log's number, shifted by this, plus its place in the log.
    LOG_SHIFT = 40


cdef struct NodeRecord:
    int64_t parent
    int32_t branch
    int32_t n_shares
    int64_t first_share
    int64_t n_rows
    double weight
    double impurity


cdef struct SplitRecord:
    int64_t node
    int32_t feature
    int32_t n_branches
    int32_t missing_branch  # -1 if there is none.
    bint has_segments  # In place of categories.
    double threshold
    int64_t first_listed
    int64_t n_listed


cdef struct Records:
    Buffer nodes
    Buffer shares
    Buffer splits
    Buffer categories
    Buffer segments


cdef class Log:
    cdef Records records


cdef inline int64_t record_node(
    Records* records, int64_t log_number, int64_t parent, int32_t branch, int64_t n_rows, double weight,
    double impurity, const Share* shares, int64_t n_shares
) except -1 nogil:
    """Return its number. A node comes after its parent."""
    cdef int64_t i, first_share = records.shares.size // sizeof(Share), place = records.nodes.size // sizeof(NodeRecord)
    (<NodeRecord*>append(&records.nodes, sizeof(NodeRecord)))[0] = NodeRecord(
        parent, branch, n_shares, first_share, n_rows, weight, impurity
    )
    cdef Share* copies = <Share*>append(&records.shares, n_shares * sizeof(Share))
    for i in range(n_shares):
        copies[i] = shares[i]
    return log_number << LOG_SHIFT | place


cdef inline int record_split(
    Records* records, int64_t node, int32_t feature, int32_t missing_branch, double threshold,
    const uint32_t* categories, int64_t n_categories
) except -1 nogil:
    """Of two branches. The categories ascend, and do not go with the missing values; their threshold is NaN."""
    (<SplitRecord*>append(&records.splits, sizeof(SplitRecord)))[0] = SplitRecord(
        node, feature, 2, missing_branch, False, threshold, records.categories.size // sizeof(uint32_t), n_categories
    )
    cdef size_t size = n_categories * sizeof(uint32_t)
    if size:
        memcpy(append(&records.categories, size), categories, size)
    return 0


cdef inline int record_rule(Records* records, int64_t node, const Rule* rule) except -1 nogil:
    """Of any kind."""
    cdef bint has_segments = rule.segments != NULL
    cdef size_t size = rule.n_listed * sizeof(Segment)
    record_split(
        records, node, rule.feature, rule.missing_branch, rule.threshold, rule.categories,
        0 if has_segments else rule.n_listed
    )
    cdef SplitRecord* split = <SplitRecord*>(records.splits.block + records.splits.size) - 1
    split.n_branches, split.has_segments = rule.n_branches, has_segments
    if has_segments:
        split.first_listed, split.n_listed = records.segments.size // sizeof(Segment), rule.n_listed
        memcpy(append(&records.segments, size), rule.segments, size)
    return 0

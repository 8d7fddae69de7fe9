from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.common.buffers cimport Buffer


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

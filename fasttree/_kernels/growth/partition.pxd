from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.base.structs cimport Job, Node, Scratch


cdef struct Block:
    # A stretch of a node's rows, which one thread partitions.
    int64_t start
    int64_t stop
    int64_t n_left
    uint32_t next_code  # Numeric splits: the lowest code above the threshold.


cdef int partition_block(const Job* job, const Node* node, Scratch* scratch, Block* block) except -1 nogil
cdef Block join_blocks(const Job* job, const Block* blocks, int64_t n_blocks) noexcept nogil
cdef int partition_by_segments(const Job* job, const Node* node, Scratch* scratch, Node* children) except -1 nogil

from libc.stdint cimport int32_t, int64_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job, Node, Scratch, Tally


cdef struct Sample:
    # The features that a node has drawn are order[:n_drawn]. The next node undoes only those, so its cost does not
    # grow with the table's width.
    int32_t* order
    int32_t* ranks  # By feature: its place in that order, or -1 if it is not drawn or is constant.
    int64_t n_drawn
    # The latest draw: features to be picked out of their groups, and the groups that hold the others.
    int32_t* picked
    int64_t n_picked
    int32_t* groups
    int64_t n_groups
    Buffer memory


cdef int begin_sample(const Job* job, Sample* sample) except -1 nogil
cdef int draw_features(
    const Job* job, Node* node, int64_t n_wanted, Sample* sample, Tally* tally, Scratch* scratch
) except -1 nogil
cdef int search_picked(
    const Job* job, const Tally* tally, const Sample* sample, Scratch* scratch, Node* node
) except -1 nogil

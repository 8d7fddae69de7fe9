from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport Group, Job, Planes, Scratch, Split, Tally
from fasttree._kernels.search.contest cimport Contest, Cuts


cdef struct Batch:
    # Cuts of one feature on their way to the contest, laid end to end across the lanes.
    Contest* contest
    Cuts cuts
    Planes running
    uint32_t* codes
    double* values
    double* left  # The sums up to the last row added, and room for two more sets of them.
    int64_t n


cdef int open_batch(Batch* batch, Contest* contest, int lane) except -1 nogil
cdef int add_cuts(Batch* batch, uint32_t code, const Keyed* items, int64_t n_items) except -1 nogil
cdef int submit(Batch* batch) except -1 nogil
cdef int search_interiors(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil

from fasttree._kernels.base.structs cimport THRESHOLD, Group, Job, Node, Planes, Scratch, Split, Tally


cdef int search_by_levels(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil
cdef int write_out_split(
    const Job* job, const Tally* tally, const Planes* stored, Scratch* scratch, Node* node
) except -1 nogil


cdef inline bint goes_by_levels(const Job* job, const Group* group) noexcept nogil:
    return group.is_categorical or job.numeric_shape != THRESHOLD

from fasttree._kernels.base.structs cimport Group, Job, Planes, Scratch, Split, Tally


cdef int search_interiors(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil

from fasttree._kernels.structs cimport Group, Job, Node, Planes, Scratch, Split, Tally


cdef int search_categories(
    const Job* job,
    const Tally* tally,
    const Group* group,
    const Planes* stored,
    const Split* rival,
    Scratch* scratch,
    Split* best,
) except -1 nogil
cdef int list_levels(
    const Job* job, const Tally* tally, const Planes* stored, Scratch* scratch, Node* node
) except -1 nogil

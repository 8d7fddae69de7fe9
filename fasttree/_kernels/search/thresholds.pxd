from fasttree._kernels.base.structs cimport Group, Planes, Scratch, Split, Tally


cdef int search_thresholds(
    const Tally* tally, const Group* group, const Planes* stored, const Split* rival, Scratch* scratch, Split* best
) except -1 nogil

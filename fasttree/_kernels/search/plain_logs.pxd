from fasttree._kernels.search.contest cimport Contest, Cuts


cdef int enter_by_plain_logs(Contest* contest, const Cuts* cuts) except -1 nogil

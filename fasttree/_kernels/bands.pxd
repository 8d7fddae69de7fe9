from libc.stdint cimport int64_t

from fasttree._kernels.pieces cimport Pieces
from fasttree._kernels.structs cimport Scratch


cdef int64_t choose_bands(const Pieces* pieces, int64_t max_branches, Scratch* scratch) except -1 nogil

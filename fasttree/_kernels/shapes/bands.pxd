from libc.stdint cimport int64_t

from fasttree._kernels.base.structs cimport Scratch
from fasttree._kernels.shapes.pieces cimport Pieces


cdef int64_t choose_bands(const Pieces* pieces, int64_t max_branches, Scratch* scratch) except -1 nogil

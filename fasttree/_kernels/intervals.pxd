from fasttree._kernels.pieces cimport Pieces
from fasttree._kernels.structs cimport Scratch


cdef double best_interval(const Pieces* pieces, double to_beat, Scratch* scratch) except -2 nogil

from fasttree._kernels.base.structs cimport Scratch
from fasttree._kernels.shapes.pieces cimport Pieces


cdef double best_interval(const Pieces* pieces, double to_beat, Scratch* scratch) except -2 nogil

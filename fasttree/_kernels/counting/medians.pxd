from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.base.structs cimport Scale, Scratch, Tally
from fasttree._kernels.counting.tally cimport TallyMemory


cdef struct Side:
    double cost
    double weight
    double median  # Of the last output, in the node's scale.


cdef struct Sweep:
    # Both sides of every cut of a sequence of rows, by the number of rows on that side.
    Side* left
    Side* right


cdef const double* find_medians(const Tally* tally, const Scale* scale, TallyMemory* memory) except NULL nogil
cdef int rank_rows(Tally* tally, TallyMemory* memory) except -1 nogil
cdef int sweep_rows(const Tally* tally, const uint32_t* sequence, Scratch* scratch, Sweep* sweep) except -1 nogil
cdef double swept_gain(
    const Tally* tally, const Sweep* sweep, int64_t n_left, int direction, double* middle
) noexcept nogil
cdef double absolute_gain(
    const Tally* tally, const uint8_t* goes_left, int direction, Scratch* scratch, double* middle
) except -2 nogil

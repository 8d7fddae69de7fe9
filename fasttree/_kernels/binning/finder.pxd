from libc.stdint cimport int64_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.vector.table cimport Grid


cdef struct BinFinder:
    Grid grid
    const void* first_bins  # For each cell of the grid, the lowest bin that reaches into it, as a code.
    const double* edges  # Each bin's upper limit; infinite from the last bin on.
    int64_t first_step  # Of the binary search that goes on from there.


cdef struct FinderMemory:
    Buffer first_bins
    Buffer edges
    Buffer shortcut  # A sieve or a roster.


cdef BinFinder build_finder(
    const double* highest, int64_t n_bins, int64_t n_rows, bint is_wide, FinderMemory* memory
) except *

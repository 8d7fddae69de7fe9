from libc.stdint cimport int64_t, uint8_t

from fasttree._kernels.common.buffers cimport Buffer
from fasttree._kernels.common.columns cimport Column
from fasttree._kernels.binning.finder cimport BinFinder
from fasttree._kernels.binning.roster cimport Roster
from fasttree._kernels.vector.table cimport Sieve


cdef struct Stray:
    double feature
    double value


cdef struct Lookup:
    Column column
    BinFinder finder
    Sieve sieve  # Without entries if the column has none.
    Roster roster  # Without codes if it has none.
    int64_t ahead  # From a tile's first cell to this column's share of the memory that the next tile is in.
    int64_t feature
    int64_t first_bin
    double ceiling  # Values above this are strays of the last bin.
    char* codes
    int64_t row_bytes
    bint is_wide


cdef struct Tile:
    # Some rows of one column, and where to note what they show. Encoding overwrites the values.
    int64_t start
    int64_t n_rows
    double* values
    double* lowest
    double* top  # The highest finite value.
    const uint8_t* watched
    Buffer* strays
    uint8_t* has_missing


cdef int encode_tile(const Lookup* lookup, const Tile* tile) except -1 nogil
cdef int64_t sift_tile(const Lookup* lookup, const Tile* tile) except -1 nogil

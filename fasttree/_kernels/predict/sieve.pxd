from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.common.columns cimport Column
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.predict.packing cimport PackedTree


cdef struct Traveller:
    uint32_t row
    uint32_t position


cdef struct Group:
    # The rows that have come to one node.
    uint32_t position
    uint32_t start
    uint32_t n_rows


cdef struct Sieve:
    # Some rows of a table, by columns, and the room to send them down a tree.
    int64_t n_rows
    const void** columns  # By feature: as codes, or else as float64.
    uint8_t* has_codes
    uint32_t* rows  # The groups' rows, as a stack. What lies above it are rows too, so a loop may overshoot.
    uint32_t* spare_rows
    uint8_t* parts  # For each row of a group, whether it parts from the missing values.
    Group* waiting
    uint32_t* marks  # A bit for each code, read as unsigned. Zeros, but while a group is tested by a set.
    Traveller* pool
    Traveller* lists
    uint32_t* positions  # By row, where it has ended.


# That of bins/vector.pxi, which isa/ installs.
cdef int64_t (*deal_loop)(const uint32_t*, const uint8_t*, int64_t, uint32_t*, uint32_t*) noexcept nogil

cdef int fill_sieve(
    const Column* columns, const int64_t* features, int64_t n_columns, int64_t n_features, int64_t start, int64_t n,
    Scratch* scratch, Sieve* sieve
) except -1 nogil
cdef void sift(Sieve sieve, PackedTree packed) noexcept nogil

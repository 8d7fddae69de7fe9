from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from fasttree._kernels.common.columns cimport Column
from fasttree._kernels.common.workspace cimport Scratch
from fasttree._kernels.predict.packing cimport PackedTree


cdef enum:
    MAX_SIEVE_ROWS = 1 << 16  # Rows are numbered in 16 bits.
    # A column of whole numbers that are no larger than this, either way, is held as 16-bit codes.
    MAX_CODE = 0x7FFF
    MISSING_CODE = -0x8000


cdef enum Test:
    NO_TEST  # At a leaf.
    ON_NUMBERS
    ON_CODES
    IN_SMALL_SET
    IN_BIT_SET
    IN_LIST
    ANY_TEST  # Categories beyond the codes.
    N_TESTS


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
    uint16_t* rows  # The groups' rows, in two halves. Dividing a group moves it to the other.
    uint8_t* parts  # A bit for each row of a group: whether it parts from the missing values.
    Group* waiting
    uint32_t* marks  # A bit for each code, read as unsigned. Zeros, but while a group is tested by a set.
    Traveller* pool
    Traveller* lists
    uint32_t* positions  # By row, where it has ended.


# That of sieve_vector.pxi, which isa/ installs.
cdef uint32_t (*divide_loop)(int, const Sieve*, const PackedTree*, Group, uint16_t*) noexcept nogil

cdef int fill_sieve(
    const Column* columns, const int64_t* features, int64_t n_columns, int64_t n_features, int64_t start, int64_t n,
    Scratch* scratch, Sieve* sieve
) except -1 nogil
cdef void sift(Sieve sieve, PackedTree packed) noexcept nogil

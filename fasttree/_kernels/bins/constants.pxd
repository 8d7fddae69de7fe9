# Find out whether a feature has one value in a node. A feature goes by its place: its group * LANES + its lane.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from fasttree._kernels.bins.gather cimport value_at
from fasttree._kernels.bins.matrix cimport BinMatrix, FeatureGroup, closest_codes, merges_values
from fasttree._kernels.common.compiler cimport load_little_endian
from fasttree._kernels.common.types cimport LANES, row_t


cdef enum:
    # Rows that are compared between looks at whether any has differed.
    SCANNED_ROWS = 8
    # A node remembers which of this many features are constant in it. Others are looked at again.
    TRACKED_WORDS = 4
    TRACKED_FEATURES = 64 * TRACKED_WORDS

ctypedef fused word_t:
    uint8_t
    uint32_t
    uint64_t  # A narrow group's codes, all at once.


cdef struct Constants:
    # A bit for each place, if its feature is known to be constant. It is a struct so that it can be assigned.
    uint64_t bits[TRACKED_WORDS]


cdef inline bint is_known_constant(const Constants* known, uint64_t place) noexcept nogil:
    return place < TRACKED_FEATURES and known.bits[place // 64] >> place % 64 & 1


cdef inline void note_constants(Constants* known, uint64_t place, uint64_t bits) noexcept nogil:
    if place < TRACKED_FEATURES:
        known.bits[place // 64] |= bits << place % 64


cdef inline uint64_t word_at(const word_t* codes, int64_t offset) noexcept nogil:
    if word_t is uint64_t:
        return load_little_endian(<const uint8_t*>codes + offset)
    else:
        return (<const word_t*>(<const uint8_t*>codes + offset))[0]


cdef inline uint64_t find_differences(
    const word_t* codes, int64_t row_bytes, const row_t* rows, int64_t n, uint64_t watched
) noexcept nogil:
    """The bits in which rows differ from the first. It stops early once a watched bit has."""
    cdef int64_t i, done = 0
    cdef uint64_t first = word_at(codes, rows[0] * row_bytes)
    cdef uint64_t differences = first ^ word_at(codes, rows[n - 1] * row_bytes)
    while not differences & watched and done + SCANNED_ROWS <= n:
        for i in range(SCANNED_ROWS):
            differences |= first ^ word_at(codes, rows[done + i] * row_bytes)
        done += SCANNED_ROWS
    for i in range(done, 0 if differences & watched else n):
        differences |= first ^ word_at(codes, rows[i] * row_bytes)
    return differences


cdef inline uint64_t zero_bytes(uint64_t word) noexcept nogil:
    """Bit i says whether byte i is zero."""
    cdef uint64_t low_bits = 0x7F7F7F7F7F7F7F7FULL
    cdef uint64_t high_bits = ~(((word & low_bits) + low_bits) | word | low_bits)
    return (high_bits >> 7) * 0x0102040810204080ULL >> 56  # The product gathers them in its top byte.


cdef inline bint has_one_value(const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n) noexcept nogil:
    cdef double value = value_at(matrix, feature, rows[0])
    cdef int64_t i
    for i in range(1, n):
        if value_at(matrix, feature, rows[i]) != value:
            return False
    return True


cdef inline bint is_constant(
    const BinMatrix* matrix, uint64_t place, const row_t* rows, int64_t n, Constants* known
) noexcept nogil:
    """Read the rows, and note what they show. Codes that lie by rows tell of the whole group at no more cost."""
    cdef const FeatureGroup* group = &matrix.groups[place // LANES]
    cdef int64_t row_bytes, lane = place % LANES
    cdef const uint8_t* codes = closest_codes(group, lane, &row_bytes)
    cdef uint64_t differences, own_byte = <uint64_t>0xFF << 8 * lane
    if group.is_wide:
        if find_differences(<const uint32_t*>codes, row_bytes, rows, n, ~0ULL):
            return False
    elif group.columns == NULL and not group.is_coarse:
        differences = find_differences(<const uint64_t*>group.codes, row_bytes, rows, n, own_byte)
        if differences & own_byte:
            return False
        note_constants(known, place - lane, zero_bytes(differences))
    elif find_differences(codes, row_bytes, rows, n, ~0ULL):
        return False
    elif group.is_coarse and merges_values(group, lane, codes[rows[0] * row_bytes]):
        if not has_one_value(matrix, group.features[lane], rows, n):
            return False
    note_constants(known, place, 1)
    return True

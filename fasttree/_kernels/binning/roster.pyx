"""Give the values of a column that has few their codes by hashing: counts, rounded readings and categories.

The roster holds each bin's highest value, and NaN. Any other value is left to the exact search.
"""

from libc.math cimport NAN
from libc.string cimport memchr, memcpy, memset

from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.seeds cimport derive_seed
from fasttree._kernels.common.structs cimport NARROW_CODES
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport TILE_ROWS


cdef enum:
    # With the best of so many multipliers, even a full roster loses only a few of its keys to clashes.
    SLOT_BITS = 12
    N_MULTIPLIERS = 8


cdef inline uint64_t slot_of(const Roster* roster, uint64_t key) noexcept nogil:
    return (key * roster.multiplier) >> (64 - SLOT_BITS)


cdef int64_t fill_slots(Roster* roster, int64_t n_keys, int64_t attempt) noexcept nogil:
    """Return how many keys found their slot taken. Code 0 takes the free ones too."""
    cdef uint8_t* codes = <uint8_t*>roster.codes
    cdef int64_t code, n_clashes = 0
    roster.multiplier = derive_seed(0, attempt) | 1
    memset(codes, 0, 1 << SLOT_BITS)
    for code in range(n_keys - 1, -1, -1):
        n_clashes += codes[slot_of(roster, roster.keys[code])] != 0
        codes[slot_of(roster, roster.keys[code])] = code
    return n_clashes


cdef int build_roster(const double* highest, int64_t n_bins, Buffer* memory, Roster* roster) except -1 nogil:
    """For a column that has values, and whose codes fit in a byte."""
    cdef int64_t attempt, n_clashes, best = 0, fewest = NARROW_CODES, n_keys = min(n_bins + 1, <int64_t>NARROW_CODES)
    cdef double* keys = <double*>reserve(memory, (n_bins + 1) * sizeof(double) + (1 << SLOT_BITS))
    memcpy(keys, highest, n_bins * sizeof(double))
    keys[n_bins] = NAN
    roster[0] = Roster(<uint8_t*>(keys + n_bins + 1), <uint64_t*>keys, 0, n_bins)
    for attempt in range(N_MULTIPLIERS):
        n_clashes = fill_slots(roster, n_keys, attempt)
        if n_clashes == 0:
            return 0
        if n_clashes < fewest:
            best, fewest = attempt, n_clashes
    fill_slots(roster, n_keys, best)
    return 0


cdef int64_t call_roster(
    const Roster* roster, const double* values, int64_t n, uint8_t* codes, uint32_t* absent, uint8_t* has_missing
) noexcept nogil:
    """Encode the values that are on the roster. List the others' places, and return how many they are."""
    cdef const uint64_t* bits = <const uint64_t*>values
    cdef Roster own = roster[0]
    cdef int64_t i, n_absent = 0
    cdef uint64_t differences[TILE_ROWS]
    cdef uint64_t key, any_difference = 0
    cdef uint8_t code
    for i in range(n):
        key = bits[i]
        code = own.codes[slot_of(&own, key)]
        key ^= own.keys[code]
        codes[i], differences[i] = code, key
        any_difference |= key
    if any_difference:
        n_absent = vector.list_unlike(&differences[0], n, 0, absent)
    if not has_missing[0] and own.missing_code < NARROW_CODES:
        for i in range(n_absent):
            codes[absent[i]] = 0
        has_missing[0] = memchr(codes, own.missing_code, n) != NULL
    return n_absent

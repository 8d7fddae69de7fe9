# The encoder for a column of few values: counts, rounded readings and categories.
# Its hash table holds each bin's highest value, and NaN. Any other value is left to the search encoder.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from fasttree._kernels.common.buffers cimport Buffer, reserve
from fasttree._kernels.common.seeds cimport derive_seed
from fasttree._kernels.common.types cimport NARROW_CODES
from fasttree._kernels.bins.encoder_vector cimport TILE_ROWS
from fasttree._kernels.bins.gather cimport encoder_loops


cdef enum:
    # With the best of so many multipliers, even a full table loses only a few of its keys to clashes.
    SLOT_BITS = 12
    N_MULTIPLIERS = 8


cdef struct HashEncoder:
    # A hash table from a value's bits to its code. A value is in it if keys[codes[slot]] are its bits.
    const uint8_t* codes
    const uint64_t* keys
    uint64_t multiplier
    int64_t missing_code


cdef inline uint64_t slot_of(const HashEncoder* table, uint64_t key) noexcept nogil:
    return (key * table.multiplier) >> (64 - SLOT_BITS)


cdef inline int64_t fill_slots(HashEncoder* table, int64_t n_keys, int64_t attempt) noexcept nogil:
    """Return how many keys found their slot taken. Code 0 takes the free ones too."""
    cdef uint8_t* codes = <uint8_t*>table.codes
    cdef int64_t code, n_clashes = 0
    table.multiplier = derive_seed(0, attempt) | 1
    memset(codes, 0, 1 << SLOT_BITS)
    for code in range(n_keys - 1, -1, -1):
        n_clashes += codes[slot_of(table, table.keys[code])] != 0
        codes[slot_of(table, table.keys[code])] = code
    return n_clashes


cdef inline int build_hash_encoder(
    const double* highest, int64_t n_bins, Buffer* memory, HashEncoder* table
) except -1 nogil:
    """For a column that has values, and whose codes fit in a byte."""
    cdef int64_t attempt, n_clashes, best = 0, fewest = NARROW_CODES, n_keys = min(n_bins + 1, <int64_t>NARROW_CODES)
    cdef double* keys = <double*>reserve(memory, (n_bins + 1) * sizeof(double) + (1 << SLOT_BITS))
    memcpy(keys, highest, n_bins * sizeof(double))
    keys[n_bins] = NAN
    table[0] = HashEncoder(<uint8_t*>(keys + n_bins + 1), <uint64_t*>keys, 0, n_bins)
    for attempt in range(N_MULTIPLIERS):
        n_clashes = fill_slots(table, n_keys, attempt)
        if n_clashes == 0:
            return 0
        if n_clashes < fewest:
            best, fewest = attempt, n_clashes
    fill_slots(table, n_keys, best)
    return 0


cdef inline int64_t encode_by_hash(
    const HashEncoder* table, const double* values, int64_t n, uint8_t* codes, uint32_t* unresolved,
    uint8_t* has_missing
) noexcept nogil:
    """Encode the values that are in the table. List the others' rows, and return how many they are."""
    cdef const uint64_t* bits = <const uint64_t*>values
    cdef HashEncoder own = table[0]
    cdef int64_t i, n_unresolved = 0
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
        n_unresolved = encoder_loops.list_unlike(&differences[0], n, 0, unresolved)
    if not has_missing[0] and own.missing_code < NARROW_CODES:
        for i in range(n_unresolved):
            codes[unresolved[i]] = 0
        has_missing[0] = memchr(codes, own.missing_code, n) != NULL
    return n_unresolved

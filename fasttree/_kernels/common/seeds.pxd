# A node's seed comes from its parent's alone, so sampled features do not depend on the order of growth.
# Outputs 0 and 1 of a node's seed go to its children, the next to the order of features, and the rest to splits.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef enum:
    # Ranks are below this power of two, as are the numbers of features.
    MAX_RANKS = 1 << 30


cdef inline uint64_t derive_seed(uint64_t seed, uint64_t index) noexcept nogil:
    """Output number `index` of the SplitMix64 generator."""
    seed += (index + 1) * 0x9E3779B97F4A7C15ULL
    seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EBULL
    return seed ^ (seed >> 31)


cdef inline int64_t draw_below(uint64_t bits, int64_t n) noexcept nogil:
    return (bits >> 32) * n >> 32


cdef inline int64_t draw_place(uint64_t seed, int64_t n_drawn, int64_t n_features) noexcept nogil:
    """Where a shuffle of the features takes its next one from."""
    return n_drawn + draw_below(derive_seed(seed, 2 + n_drawn), n_features - n_drawn)


cdef inline int32_t shuffled_rank(uint64_t seed, uint32_t feature) noexcept nogil:
    """Each step is one to one, so no two features share a rank."""
    cdef uint32_t rank = (feature + <uint32_t>(seed >> 32)) * <uint32_t>0x2C1B3C6D % MAX_RANKS
    return (rank ^ rank >> 15 ^ <uint32_t>seed) * <uint32_t>0x297A2D39 % MAX_RANKS

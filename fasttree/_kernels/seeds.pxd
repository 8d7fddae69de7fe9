# A node's seed comes from its parent's alone, so sampled features do not depend on the order of growth.

from libc.stdint cimport uint64_t


cdef inline uint64_t derive_seed(uint64_t seed, uint64_t index) noexcept nogil:
    """Output number `index` of the SplitMix64 generator."""
    seed += (index + 1) * 0x9E3779B97F4A7C15ULL
    seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EBULL
    return seed ^ (seed >> 31)

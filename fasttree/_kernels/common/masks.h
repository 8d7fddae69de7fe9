/* A mask is a set of up to 64 rows, with a bit for each. Comparing 64 bytes with one value gives a mask. */
#ifndef FASTTREE_MASKS_H
#define FASTTREE_MASKS_H

#include "common/lanes.h"

#if defined(__GNUC__)
#  define first_row(nonempty) __builtin_ctzll(nonempty)
#else
LANE_OP int first_row(uint64_t nonempty) {
    int row = 0;
    while (!(nonempty >> row & 1)) row++;
    return row;
}
#endif

#if defined(__POPCNT__) || defined(LANES_NEON)
#  define count_rows(mask) __builtin_popcountll(mask)
#else
LANE_OP int count_rows(uint64_t mask) {
    mask -= mask >> 1 & 0x5555555555555555u;
    mask = (mask & 0x3333333333333333u) + (mask >> 2 & 0x3333333333333333u);
    return (int)(((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
}
#endif

#ifdef PART_BYTES
typedef uint8_t byte_part __attribute__((vector_size(PART_BYTES), aligned(1)));
#  if defined(LANES_AVX2)
#    define PART_BITS(comparison) (uint32_t) _mm256_movemask_epi8((__m256i)(comparison))
#  elif defined(LANES_SSE2)
#    define PART_BITS(comparison) (uint32_t) _mm_movemask_epi8((__m128i)(comparison))
#  else
LANE_OP uint32_t byte_bits(uint8x16_t comparison) {
    uint8x16_t bits = comparison & (uint8x16_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    return vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8;
}
#    define PART_BITS(comparison) byte_bits((uint8x16_t)(comparison))
#  endif
#else
typedef uint8_t byte_part;
#  define PART_BITS(comparison) (comparison)
#endif

BY_PART(ints, equal_ints, (ints a, ints b), MASK(a.part[i] == b.part[i]))

#define ROWS_WHERE(name, symbol)                                                          \
    LANE_OP uint64_t name(const uint8_t *bytes, uint8_t value) {                          \
        uint64_t mask = 0;                                                                \
        for (unsigned row = 0; row < 64; row += sizeof(byte_part))                        \
            mask |= (uint64_t)PART_BITS(*(const byte_part *)(bytes + row) symbol value) << row; \
        return mask;                                                                      \
    }
ROWS_WHERE(rows_equal, ==)
ROWS_WHERE(rows_at_most, <=)

LANE_OP uint64_t values_at_most(const double *values, double limit) {
    uint8_t is_above[64];
    for (int row = 0; row < 64; row++) is_above[row] = values[row] > limit;
    return rows_equal(is_above, 0);
}

#endif

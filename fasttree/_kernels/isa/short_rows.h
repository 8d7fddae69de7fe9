/* Test and deal eight rows that are numbered in 16 bits. A test gives a bit for each row, lowest first. */
#ifndef FASTTREE_SHORT_ROWS_H
#define FASTTREE_SHORT_ROWS_H

#include "common/lanes.h"

#if defined(LANES_AVX2)
/* Scalar loads, since the gather instructions are slower on many processors. */
LANE_OP __m128i load_codes(const int16_t *codes, const uint16_t *rows) {
    return _mm_setr_epi16(codes[rows[0]], codes[rows[1]], codes[rows[2]], codes[rows[3]],
                          codes[rows[4]], codes[rows[5]], codes[rows[6]], codes[rows[7]]);
}
LANE_OP int rows_in_span(const int16_t *codes, const uint16_t *rows, uint16_t low, uint16_t span) {
    /* Flipping the signs makes the comparison unsigned. */
    __m128i offsets = _mm_sub_epi16(load_codes(codes, rows), _mm_set1_epi16(low ^ 0x8000));
    __m128i mask = _mm_cmplt_epi16(offsets, _mm_set1_epi16(span ^ 0x8000));
    return _mm_movemask_epi8(_mm_packs_epi16(mask, _mm_setzero_si128()));
}
LANE_OP int rows_in_word(const int16_t *codes, const uint16_t *rows, uint32_t word) {
    __m256i shifted = _mm256_srlv_epi32(_mm256_set1_epi32(word), _mm256_cvtepu16_epi32(load_codes(codes, rows)));
    return _mm256_movemask_ps((__m256)_mm256_slli_epi32(shifted, 31));
}
LANE_OP int rows_on_side(const double *numbers, const uint16_t *rows, double threshold, int is_lower) {
    int bits = 0;
    for (int i = 0; i < 8; i += 4) {
        __m256d four = {numbers[rows[i]], numbers[rows[i + 1]], numbers[rows[i + 2]], numbers[rows[i + 3]]};
        bits |= _mm256_movemask_pd(is_lower ? (__m256d)(four <= threshold) : (__m256d)(four > threshold)) << i;
    }
    return bits;
}

/* By bits: the pairs of bytes of the chosen rows, and then of the others. */
static uint16_t row_orders[256][8];
__attribute__((constructor)) static void list_row_orders(void) {
    for (int bits = 0; bits < 256; bits++)
        for (int lane = 0, n_chosen = 0, n_before = __builtin_popcount(bits); lane < 8; lane++)
            row_orders[bits][bits >> lane & 1 ? n_chosen++ : n_before++] = 0x0100 + 0x0202 * lane;
}
LANE_OP int deal_to_ends(const uint16_t *rows, int bits, uint16_t *start, uint16_t *stop) {
    __m128i order = _mm_loadu_si128((const __m128i *)row_orders[bits]);
    __m128i dealt = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)rows), order);
    _mm_storeu_si128((__m128i *)start, dealt);
    _mm_storeu_si128((__m128i *)(stop - 8), dealt);
    return __builtin_popcount(bits);
}
#else
#define BY_ROW(name, parameters, test)                                               \
    LANE_OP int name parameters {                                                    \
        int bits = 0;                                                                \
        for (int i = 7; i >= 0; i--) bits += bits + (test);                          \
        return bits;                                                                 \
    }
BY_ROW(rows_in_span, (const int16_t *codes, const uint16_t *rows, uint16_t low, uint16_t span),
       (uint16_t)(codes[rows[i]] - low) < span)
BY_ROW(rows_in_word, (const int16_t *codes, const uint16_t *rows, uint32_t word),
       word >> (codes[rows[i]] & 31) & ((uint16_t)codes[rows[i]] < 32))
BY_ROW(rows_on_side, (const double *numbers, const uint16_t *rows, double threshold, int is_lower),
       is_lower ? numbers[rows[i]] <= threshold : numbers[rows[i]] > threshold)

LANE_OP int deal_to_ends(const uint16_t *rows, int bits, uint16_t *start, uint16_t *stop) {
    int64_t n = 0;
    for (int i = 0; i < 8; i++) {
        start[n] = stop[n - 1 - i] = rows[i];
        n += bits >> i & 1;
    }
    return (int)n;
}
#endif

#endif

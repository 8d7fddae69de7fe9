/* Eight-lane vectors, one lane per feature of a group.
 *
 * Each type is a struct of native registers, because compilers spill vectors that are wider than the
 * machine's. A compiler without vector extensions gets parts of one lane.
 */
#ifndef FASTTREE_LANES_H
#define FASTTREE_LANES_H

#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) && !defined(FASTTREE_NO_VECTORS)
#  define LANE_OP static inline __attribute__((always_inline))
#  if defined(__AVX2__)
#    include <immintrin.h>
#    define LANES_AVX2
#    define PART_BYTES 32
#  elif defined(__SSE2__)
#    include <emmintrin.h>
#    define LANES_SSE2
#    define PART_BYTES 16
#  elif defined(__aarch64__)
#    include <arm_neon.h>
#    define LANES_NEON
#    define PART_BYTES 16
#  endif
#else
#  define LANE_OP static inline
#endif

#ifdef PART_BYTES
#  define VECTOR __attribute__((vector_size(PART_BYTES), aligned(4)))
#  define PARTS(type) (8 * (int)sizeof(type) / PART_BYTES)
#  define MASK(comparison) (comparison)
#else
#  define VECTOR
#  define PARTS(type) 8
#  define MASK(comparison) (-(comparison))
#endif

typedef int32_t int_part VECTOR;
typedef float float_part VECTOR;
typedef double double_part VECTOR;
typedef struct { int_part part[PARTS(int32_t)]; } ints;
typedef struct { float_part part[PARTS(float)]; } floats;
typedef struct { double_part part[PARTS(double)]; } doubles;

#define BY_PART(type, name, parameters, expression)                                  \
    LANE_OP type name parameters {                                                   \
        type out;                                                                    \
        for (int i = 0; i < (int)(sizeof out / sizeof out.part[0]); i++)             \
            out.part[i] = expression;                                                \
        return out;                                                                  \
    }
#define OPERATOR(type, name, symbol) BY_PART(type, name, (type a, type b), a.part[i] symbol b.part[i])

BY_PART(ints, all_ints, (int32_t x), x - (int_part){0})
BY_PART(floats, all_floats, (float x), x - (float_part){0})
BY_PART(doubles, all_doubles, (double x), x - (double_part){0})
OPERATOR(ints, add_ints, +)
OPERATOR(ints, sub_ints, -)
OPERATOR(ints, and_ints, &)
OPERATOR(ints, or_ints, |)
OPERATOR(floats, add_floats, +)
OPERATOR(floats, sub_floats, -)
OPERATOR(floats, mul_floats, *)
OPERATOR(floats, div_floats, /)
OPERATOR(doubles, add_doubles, +)
OPERATOR(doubles, sub_doubles, -)
OPERATOR(doubles, mul_doubles, *)
BY_PART(ints, shift_right, (ints a, int n), a.part[i] >> n)
/* A mask has all bits set, which reads as -1, in the lanes where the comparison holds. */
BY_PART(ints, greater_ints, (ints a, ints b), MASK(a.part[i] > b.part[i]))
BY_PART(ints, at_least, (floats a, floats b), MASK(a.part[i] >= b.part[i]))
#if defined(LANES_AVX2)
BY_PART(ints, choose_ints, (ints mask, ints a, ints b),
        (int_part)_mm256_blendv_ps((__m256)b.part[i], (__m256)a.part[i], (__m256)mask.part[i]))
#else
BY_PART(ints, choose_ints, (ints mask, ints a, ints b), (mask.part[i] & a.part[i]) | (~mask.part[i] & b.part[i]))
#endif

/* a * b + c, rounded once or twice. Only screens and bounds, which never change a tree, may use it. */
#if defined(LANES_AVX2)
BY_PART(floats, fused_floats, (floats a, floats b, floats c), _mm256_fmadd_ps(a.part[i], b.part[i], c.part[i]))
#elif defined(LANES_NEON)
BY_PART(floats, fused_floats, (floats a, floats b, floats c), vfmaq_f32(c.part[i], a.part[i], b.part[i]))
#else
BY_PART(floats, fused_floats, (floats a, floats b, floats c), a.part[i] * b.part[i] + c.part[i])
#endif

LANE_OP ints bits_of(floats a) { ints out; memcpy(&out, &a, sizeof out); return out; }
LANE_OP floats from_bits(ints a) { floats out; memcpy(&out, &a, sizeof out); return out; }

/* From eight rows of four neighbouring floats, which are `stride` bytes apart, to four columns. */
#if defined(LANES_AVX2)
LANE_OP void transpose_floats(const char *rows, int64_t stride, floats *columns) {
    __m256 pairs[4];
    for (int i = 0; i < 4; i++)
        pairs[i] = _mm256_set_m128(_mm_loadu_ps((const float *)(rows + (i + 4) * stride)),
                                   _mm_loadu_ps((const float *)(rows + i * stride)));
    __m256 lows[2] = {_mm256_unpacklo_ps(pairs[0], pairs[1]), _mm256_unpacklo_ps(pairs[2], pairs[3])};
    __m256 highs[2] = {_mm256_unpackhi_ps(pairs[0], pairs[1]), _mm256_unpackhi_ps(pairs[2], pairs[3])};
    columns[0].part[0] = _mm256_shuffle_ps(lows[0], lows[1], _MM_SHUFFLE(1, 0, 1, 0));
    columns[1].part[0] = _mm256_shuffle_ps(lows[0], lows[1], _MM_SHUFFLE(3, 2, 3, 2));
    columns[2].part[0] = _mm256_shuffle_ps(highs[0], highs[1], _MM_SHUFFLE(1, 0, 1, 0));
    columns[3].part[0] = _mm256_shuffle_ps(highs[0], highs[1], _MM_SHUFFLE(3, 2, 3, 2));
}
#else
LANE_OP void transpose_floats(const char *rows, int64_t stride, floats *columns) {
    for (int column = 0; column < 4; column++)
        for (int i = 0; i < 8; i++) ((float *)&columns[column])[i] = ((const float *)(rows + i * stride))[column];
}
#endif

/* table[places[lane]] in each lane. A gather instruction is slower on most processors. And each lane's low byte. */
#if defined(LANES_AVX2)
LANE_OP ints look_up(const uint32_t *table, const uint32_t *places) {
#  define FOUND(lane) _mm256_set1_epi32(table[places[lane]])
#  define PAIR(lane) _mm256_blend_epi32(FOUND(lane), FOUND(lane + 1), 0xAA)
#  define FOUR(lane) _mm256_blend_epi32(PAIR(lane), PAIR(lane + 2), 0xCC)
    return (ints){{(int_part)_mm256_blend_epi32(FOUR(0), FOUR(4), 0xF0)}};
}
LANE_OP void store_bytes(uint8_t *out, ints a) {
    __m256i halves = _mm256_shuffle_epi8((__m256i)a.part[0], _mm256_set1_epi32(0x0C080400));
    _mm_storel_epi64((__m128i *)out,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}
#elif defined(PART_BYTES)
BY_PART(ints, look_up, (const uint32_t *table, const uint32_t *places),
        ((int_part){table[places[4 * i]], table[places[4 * i + 1]], table[places[4 * i + 2]], table[places[4 * i + 3]]}))
#else
BY_PART(ints, look_up, (const uint32_t *table, const uint32_t *places), table[places[i]])
#endif
#if !defined(LANES_AVX2)
LANE_OP void store_bytes(uint8_t *out, ints a) {
    for (int lane = 0; lane < 8; lane++) out[lane] = ((const uint32_t *)&a)[lane];
}
#endif

/* Write the lanes whose bits are set one after another, and return their number. It may write all eight places. */
#if defined(LANES_AVX2)
static uint8_t lane_orders[256][8];
__attribute__((constructor)) static void list_lane_orders(void) {
    for (int bits = 0; bits < 256; bits++)
        for (int lane = 0, n = 0; lane < 8; lane++)
            if (bits >> lane & 1) lane_orders[bits][n++] = lane;
}
LANE_OP int store_chosen(uint32_t *out, ints a, int bits) {
    __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)lane_orders[bits]));
    _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32((__m256i)a.part[0], order));
    return __builtin_popcount(bits);
}
#else
LANE_OP int store_chosen(uint32_t *out, ints a, int bits) {
    int n = 0;
    for (int lane = 0; lane < 8; lane++) {
        out[n] = ((const uint32_t *)&a)[lane];
        n += bits >> lane & 1;
    }
    return n;
}
#endif

#if defined(LANES_AVX2)
BY_PART(floats, max_floats, (floats a, floats b), _mm256_max_ps(a.part[i], b.part[i]))
BY_PART(floats, ints_to_floats, (ints a), _mm256_cvtepi32_ps((__m256i)a.part[i]))
BY_PART(floats, doubles_to_floats, (doubles a),
        _mm256_set_m128(_mm256_cvtpd_ps(a.part[1]), _mm256_cvtpd_ps(a.part[0])))
BY_PART(ints, widen_bytes, (const uint8_t *bytes),
        (int_part)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes)))
BY_PART(doubles, unless, (ints mask, doubles a),
        _mm256_andnot_pd(_mm256_castsi256_pd(_mm256_cvtepi32_epi64(
            i ? _mm256_extracti128_si256((__m256i)mask.part[0], 1)
              : _mm256_castsi256_si128((__m256i)mask.part[0]))), a.part[i]))
LANE_OP int lane_bits(ints mask) { return _mm256_movemask_ps((__m256)mask.part[0]); }

#elif defined(LANES_SSE2)
BY_PART(floats, max_floats, (floats a, floats b), _mm_max_ps(a.part[i], b.part[i]))
BY_PART(floats, ints_to_floats, (ints a), _mm_cvtepi32_ps((__m128i)a.part[i]))
BY_PART(floats, doubles_to_floats, (doubles a),
        _mm_movelh_ps(_mm_cvtpd_ps(a.part[2 * i]), _mm_cvtpd_ps(a.part[2 * i + 1])))
LANE_OP ints widen_bytes(const uint8_t *bytes) {
    __m128i zero = _mm_setzero_si128();
    __m128i words = _mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i *)bytes), zero);
    return (ints){{(int_part)_mm_unpacklo_epi16(words, zero), (int_part)_mm_unpackhi_epi16(words, zero)}};
}
BY_PART(doubles, unless, (ints mask, doubles a),
        _mm_andnot_pd(_mm_castsi128_pd(
            i % 2 ? _mm_unpackhi_epi32((__m128i)mask.part[i / 2], (__m128i)mask.part[i / 2])
                  : _mm_unpacklo_epi32((__m128i)mask.part[i / 2], (__m128i)mask.part[i / 2])), a.part[i]))
LANE_OP int lane_bits(ints mask) {
    return _mm_movemask_ps((__m128)mask.part[0]) | _mm_movemask_ps((__m128)mask.part[1]) << 4;
}

#elif defined(LANES_NEON)
BY_PART(floats, max_floats, (floats a, floats b), vmaxq_f32(a.part[i], b.part[i]))
BY_PART(floats, ints_to_floats, (ints a), vcvtq_f32_s32(a.part[i]))
BY_PART(floats, doubles_to_floats, (doubles a),
        vcvt_high_f32_f64(vcvt_f32_f64(a.part[2 * i]), a.part[2 * i + 1]))
LANE_OP ints widen_bytes(const uint8_t *bytes) {
    uint16x8_t words = vmovl_u8(vld1_u8(bytes));
    return (ints){{(int_part)vmovl_u16(vget_low_u16(words)), (int_part)vmovl_high_u16(words)}};
}
BY_PART(doubles, unless, (ints mask, doubles a),
        (double_part)vbicq_s32((int32x4_t)a.part[i],
            i % 2 ? vzip2q_s32(mask.part[i / 2], mask.part[i / 2])
                  : vzip1q_s32(mask.part[i / 2], mask.part[i / 2])))
LANE_OP int lane_bits(ints mask) {
    return vaddvq_s32((mask.part[0] & (int_part){1, 2, 4, 8}) | (mask.part[1] & (int_part){16, 32, 64, 128}));
}

#else
BY_PART(floats, max_floats, (floats a, floats b), a.part[i] > b.part[i] ? a.part[i] : b.part[i])
BY_PART(floats, ints_to_floats, (ints a), (float)a.part[i])
BY_PART(floats, doubles_to_floats, (doubles a), (float)a.part[i])
BY_PART(ints, widen_bytes, (const uint8_t *bytes), bytes[i])
BY_PART(doubles, unless, (ints mask, doubles a), mask.part[i] ? 0.0 : a.part[i])
LANE_OP int lane_bits(ints mask) {
    int bits = 0;
    for (int i = 0; i < 8; i++) bits |= mask.part[i] & (1 << i);
    return bits;
}
#endif

#endif

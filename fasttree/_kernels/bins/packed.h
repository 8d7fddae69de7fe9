/* Two 64-bit words that one instruction adds, and the way between real sums and the integers that they stand for. */
#ifndef FASTTREE_PACKED_H
#define FASTTREE_PACKED_H

#include <stdint.h>
#include <string.h>

/* From 1 to 2, neighbouring doubles are a quantum apart, and their bits are neighbouring integers. */
#define MIDDLE 1.5
#define MIDDLE_BITS UINT64_C(0x3FF8000000000000)

/* For |x| <= 0.5. Negative numbers wrap around. Unlike casts, these two are vectorised everywhere. */
static inline uint64_t to_quanta(double x) {
    uint64_t bits;
    x += MIDDLE;
    memcpy(&bits, &x, sizeof bits);
    return bits - MIDDLE_BITS;
}

static inline double from_quanta(uint64_t quanta) {
    double x;
    quanta += MIDDLE_BITS;
    memcpy(&x, &quanta, sizeof x);
    return x - MIDDLE;
}

#if defined(__GNUC__)
typedef uint64_t Words __attribute__((vector_size(16)));
#  define add_words(a, b) ((a) + (b))
static inline Words pack_words(double first, double second, uint64_t count) {
    typedef double Doubles __attribute__((vector_size(16)));
    return (Words)((Doubles){first, second} + MIDDLE) + (Words){count - MIDDLE_BITS, -MIDDLE_BITS};
}
#else
typedef struct { uint64_t first, second; } Words;
static inline Words add_words(Words a, Words b) {
    Words sum = {a.first + b.first, a.second + b.second};
    return sum;
}
static inline Words pack_words(double first, double second, uint64_t count) {
    Words words = {to_quanta(first) + count, to_quanta(second)};
    return words;
}
#endif

#endif

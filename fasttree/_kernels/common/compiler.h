/* What Cython cannot say about the compiler and the processor. */
#ifndef FASTTREE_COMPILER_H
#define FASTTREE_COMPILER_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#  define prefetch(address) __builtin_prefetch(address)
#  define is_rare(condition) __builtin_expect(!!(condition), 0)
#  define lowest_bit(bits) __builtin_ctz(bits)
#  define bit_length(nonzero) (64 - __builtin_clzll(nonzero))
#else
#  define prefetch(address) ((void)0)
#  define is_rare(condition) (condition)
static inline int lowest_bit(unsigned bits) {
    int position = 0;
    while (!(bits >> position & 1)) position++;
    return position;
}
static inline int bit_length(uint64_t nonzero) {
    int length = 1;
    while (nonzero >>= 1) length++;
    return length;
}
#endif

static inline uint64_t load_little_endian(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* Tell the address sanitizer that `size` bytes are in use, and that what follows them up to `end` is not. */
#if defined(__SANITIZE_ADDRESS__)
#  include <sanitizer/asan_interface.h>
#  define FENCE_BYTES 256 /* Marking all the rest would make each small node pay for the root's space. */
static inline char *fenced(char *start, size_t size, const char *end) {
    if (size == 0) return start;
    size_t rest = end - (start + size);
    ASAN_UNPOISON_MEMORY_REGION(start, size + (rest < FENCE_BYTES ? rest : FENCE_BYTES));
    ASAN_POISON_MEMORY_REGION(start + size, rest < FENCE_BYTES ? rest : FENCE_BYTES);
    return start;
}
#else
#  define FENCE_BYTES 0
#  define fenced(start, size, end) (start)
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#  define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#else
#  define cpu_has_avx2() 0
#endif

#endif

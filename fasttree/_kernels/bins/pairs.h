/* Two doubles that one instruction adds. Compilers do not find that by themselves. */
#ifndef FASTTREE_PAIRS_H
#define FASTTREE_PAIRS_H

#if defined(__GNUC__)
typedef double Pair __attribute__((vector_size(16)));
#  define add_pairs(a, b) ((a) + (b))
static inline Pair make_pair(double first, double second) { return (Pair){first, second}; }
#else
typedef struct { double first, second; } Pair;
static inline Pair make_pair(double first, double second) {
    Pair pair = {first, second};
    return pair;
}
#  define add_pairs(a, b) make_pair((a).first + (b).first, (a).second + (b).second)
#endif

#endif

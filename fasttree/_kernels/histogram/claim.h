/* Add to a counter that threads share, and return what it was. */
#ifndef FASTTREE_CLAIM_H
#define FASTTREE_CLAIM_H

#if defined(__GNUC__)
#  define claim(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
#else
#  include <intrin.h>
#  define claim(counter, amount) _InterlockedExchangeAdd64(counter, amount)
#endif

#endif

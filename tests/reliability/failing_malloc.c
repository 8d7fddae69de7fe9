/* Preloaded, it fails one chosen allocation among those that kernels make, and counts the blocks they hold. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define MAX_SPANS 256
#define MAX_BLOCKS 65536
/* The address sanitizer's allocator if it is loaded, or else glibc's. */
#define DECLARE(type, name, ...) \
    type __interceptor_##name(__VA_ARGS__) __attribute__((weak)); \
    type __libc_##name(__VA_ARGS__)
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

DECLARE(void *, malloc, size_t);
DECLARE(void *, calloc, size_t, size_t);
DECLARE(void *, realloc, void *, size_t);
DECLARE(void, free, void *);

long n_to_failure, n_blocks;

static uintptr_t starts[MAX_SPANS], stops[MAX_SPANS];
static int n_spans;
static void *blocks[MAX_BLOCKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Calls from these addresses are a kernel's. They are given in rising order. */
void watch(uintptr_t start, uintptr_t stop) {
    if (n_spans == MAX_SPANS) abort();
    starts[n_spans] = start;
    stops[n_spans++] = stop;
}

static int is_kernel(void *caller) {
    int low = 0, high = n_spans;
    while (low < high) {
        int middle = (low + high) / 2;
        if (stops[middle] <= (uintptr_t)caller) low = middle + 1;
        else high = middle;
    }
    return low < n_spans && starts[low] <= (uintptr_t)caller;
}

static int is_due(void) { return __atomic_sub_fetch(&n_to_failure, 1, __ATOMIC_RELAXED) == 0; }

static void *note(void *block) {
    pthread_mutex_lock(&lock);
    if (n_blocks == MAX_BLOCKS) abort();
    blocks[n_blocks++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void forget(void *block) {
    pthread_mutex_lock(&lock);
    for (long i = n_blocks - 1; i >= 0; i--) {
        if (blocks[i] == block) {
            blocks[i] = blocks[--n_blocks];
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

void *malloc(size_t size) {
    if (!is_kernel(__builtin_return_address(0))) return REAL(malloc)(size);
    return is_due() ? NULL : note(REAL(malloc)(size));
}

void *calloc(size_t n, size_t size) {
    if (!is_kernel(__builtin_return_address(0))) return REAL(calloc)(n, size);
    return is_due() ? NULL : note(REAL(calloc)(n, size));
}

void *realloc(void *block, size_t size) {
    if (!is_kernel(__builtin_return_address(0))) return REAL(realloc)(block, size);
    if (is_due()) return NULL;
    forget(block);
    return note(REAL(realloc)(block, size));
}

void free(void *block) {
    if (n_spans) forget(block);
    REAL(free)(block);
}

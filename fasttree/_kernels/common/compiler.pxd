from libc.stdint cimport uint8_t, uint64_t


cdef extern from "common/compiler.h" nogil:
    void prefetch(const void* address)
    bint is_rare(bint condition)
    bint isgreaterequal(double a, double b)
    bint isunordered(double a, double b)
    int lowest_bit(unsigned int bits)
    int bit_length(uint64_t nonzero)
    uint64_t load_little_endian(const uint8_t* bytes)
    const size_t FENCE_BYTES
    char* fenced(char* start, size_t size, const char* end)
    bint cpu_has_avx2()

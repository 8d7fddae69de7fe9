cdef extern from "compiler.h" nogil:
    void prefetch(const void* address)
    bint is_rare(bint condition)
    bint isunordered(double a, double b)
    int lowest_bit(unsigned int bits)
    bint read_flag(const int* flag)
    void raise_flag(int* flag)
    bint cpu_has_avx2()

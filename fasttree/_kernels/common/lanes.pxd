from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef extern from "common/lanes.h" nogil:
    ctypedef struct ints:
        pass
    ctypedef struct floats:
        pass
    ctypedef struct doubles:
        pass

    ints all_ints(int32_t x)
    ints add_ints(ints a, ints b)
    ints sub_ints(ints a, ints b)
    ints and_ints(ints a, ints b)
    ints or_ints(ints a, ints b)
    ints shift_right(ints a, int n)
    ints greater_ints(ints a, ints b)
    ints choose_ints(ints mask, ints a, ints b)
    ints widen_bytes(const uint8_t* bytes)
    ints look_up(const uint32_t* table, const uint32_t* places)
    void store_bytes(uint8_t* out, ints a)
    int lane_bits(ints mask)
    int store_chosen(uint32_t* out, ints a, int bits)

    floats all_floats(float x)
    floats add_floats(floats a, floats b)
    floats sub_floats(floats a, floats b)
    floats mul_floats(floats a, floats b)
    floats div_floats(floats a, floats b)
    floats fused_floats(floats a, floats b, floats c)
    floats max_floats(floats a, floats b)
    ints at_least(floats a, floats b)
    ints bits_of(floats a)
    floats from_bits(ints a)
    floats ints_to_floats(ints a)
    floats doubles_to_floats(doubles a)
    void transpose_floats(const char* rows, int64_t stride, floats* columns)

    doubles all_doubles(double x)
    doubles add_doubles(doubles a, doubles b)
    doubles sub_doubles(doubles a, doubles b)
    doubles mul_doubles(doubles a, doubles b)
    doubles unless(ints mask, doubles a)


# One bin of a histogram plane: row counts, or sums of real values.
ctypedef fused cell:
    ints
    doubles


cdef inline cell plus(cell a, cell b) noexcept nogil:
    if cell is ints:
        return add_ints(a, b)
    else:
        return add_doubles(a, b)


cdef inline cell minus(cell a, cell b) noexcept nogil:
    if cell is ints:
        return sub_ints(a, b)
    else:
        return sub_doubles(a, b)


cdef inline cell repeated(double x, const cell* like) noexcept nogil:
    if cell is ints:
        return all_ints(<int32_t>x)
    else:
        return all_doubles(x)


cdef inline floats to_floats(cell a) noexcept nogil:
    if cell is ints:
        return ints_to_floats(a)
    else:
        return doubles_to_floats(a)

# Pointers into NumPy arrays. Typed memoryviews cost a microsecond each, which one-row prediction would feel.

cimport numpy as cnp


cdef inline void* data_of(cnp.ndarray array, int type_number) except NULL:
    if not (cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number) and cnp.PyArray_ISCARRAY_RO(array)):
        raise TypeError(f"a kernel was given an array of the wrong type or layout: {array.dtype}")
    return cnp.PyArray_DATA(array)


cdef inline cnp.ndarray new_array(cnp.npy_intp size, int type_number):
    return cnp.PyArray_EMPTY(1, &size, type_number, 0)

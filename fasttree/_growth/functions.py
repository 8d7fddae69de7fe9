"""The address of a caller's function: read from a pointer, or compiled by Numba from plain Python."""

import ctypes
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

SIGNATURES = {
    "gain": "double gain(const double *left, const double *right, int64_t n_sums, void *context)",
    "value": "int value(const double *sums, int64_t n_sums, double *out, void *context)",
}
N_ARGUMENTS = 4


class Pointer(NamedTuple):
    address: int
    owner: Any  # What keeps the code alive.
    rerun: Callable[..., Any] | None = None  # The same function on arrays, which raises where it fails.


def read_pointer(name: str, function: Any) -> Pointer | None:
    """None for a Python function. A pointer's signature is checked as far as it is known."""
    given = getattr(function, "ctypes", function) if hasattr(function, "address") else function  # A cfunc.
    n_arguments, returns_double = N_ARGUMENTS, name == "gain"
    if isinstance(given, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        address = ctypes.cast(given, ctypes.c_void_p).value
        if given.argtypes is not None:
            n_arguments, returns_double = len(given.argtypes), given.restype is ctypes.c_double
    elif type(given).__name__ == "PyCapsule":
        title = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
        read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = read(("PyCapsule_GetPointer", ctypes.pythonapi))(given, title(given))
        if b"(" in (signature := title(given) or b""):  # Cython names a capsule by its function's type.
            n_arguments, returns_double = signature.count(b",") + 1, signature.startswith(b"double")
    elif type(given).__module__ == "_cffi_backend":
        ffi = sys.modules["_cffi_backend"].FFI()
        kind, address = ffi.typeof(given), int(ffi.cast("uintptr_t", given))
        n_arguments = len(kind.args) if kind.kind == "function" else 0
        returns_double = kind.kind == "function" and kind.result.cname == "double"
    elif inspect.isfunction(getattr(given, "py_func", given)):
        return None
    else:
        raise TypeError(
            f"A Criterion's {name} must be a plain Python function, a ctypes or cffi function pointer, a "
            f"PyCapsule or a Numba cfunc, not {function!r:.80}."
        )
    if not address or (n_arguments, returns_double) != (N_ARGUMENTS, name == "gain"):
        raise TypeError(f"A Criterion's {name} must point to a function `{SIGNATURES[name]}`.")
    return Pointer(address, function)


def compile_gain(function: Any, n_sums: int) -> Pointer:
    """As a `GainLoop` of criterion.pxd. Inlined there, a short gain keeps its arguments in registers."""
    with _compiling("gain", function) as (numba, given):
        doubles, integers = numba.types.CPointer(numba.float64), numba.types.CPointer(numba.int32)

        # A signature has no place for the parameters that have defaults.
        gain = numba.njit("f8(f8[::1], f8[::1])", forceinline=True)(lambda left, right: given(left, right))

        @numba.extending.intrinsic  # type: ignore[untyped-decorator]
        def take_from_stack(_: Any) -> Any:
            return doubles(), lambda context, builder, *_: numba.core.cgutils.alloca_once(
                builder, context.get_data_type(numba.float64), n_sums
            )

        def loop(sums: Any, step: int, cells: Any, n: int, totals: Any, units: Any, gains: Any) -> None:
            left, right = numba.carray(take_from_stack(), n_sums), numba.carray(take_from_stack(), n_sums)
            for i in range(n):
                for k in range(n_sums):
                    scaled = sums[cells[i] + k * step]
                    left[k], right[k] = scaled * units[k], (totals[k] - scaled) * units[k]
                try:
                    gains[i] = gain(left, right)
                except Exception:
                    gains[i] = math.inf

        signature = numba.void(doubles, numba.int64, integers, numba.int64, doubles, doubles, doubles)
        compiled = numba.cfunc(signature)(loop)
    return Pointer(compiled.address, compiled, gain)


def compile_value(function: Any, n_sums: int, n_outputs: int, is_vector: bool) -> Pointer:
    with _compiling("value", function) as (numba, value):
        sums = numba.types.CPointer(numba.float64)
        as_vector = numba.njit((lambda found: np.asarray(found)) if is_vector else (lambda found: (found,)))

        @numba.njit  # type: ignore[untyped-decorator]
        def fill(given: Any, out: Any) -> bool:
            found = as_vector(value(numba.carray(given, n_sums)))
            for k in range(min(len(found), n_outputs)):
                out[k] = found[k]
            return len(found) == n_outputs

        def call(given: Any, _: Any, out: Any, context: Any) -> int:
            try:
                return 0 if fill(given, out) else 1
            except Exception:
                return 1

        compiled = numba.cfunc(numba.intc(sums, numba.int64, sums, numba.types.voidptr))(call)
    return Pointer(compiled.address, compiled, value)


@contextmanager
def _compiling(name: str, function: Any) -> Iterator[tuple[Any, Any]]:
    """Numba, and the function under it."""
    try:
        import numba
    except ImportError as error:
        raise ImportError(
            "A Criterion of Python functions needs Numba, the extra 'numba': pip install numba"
        ) from error
    try:
        yield numba, _wrap(numba, getattr(function, "py_func", function), {})
    except Exception as error:  # Not all that Numba raises is a NumbaError.
        usage = "gain(left, right) gets two arrays" if name == "gain" else "value(sums) gets an array"
        raise TypeError(
            f"Numba could not compile the Criterion's {name}. {usage} of float64, and may use NumPy, math "
            f"and other such functions. Numba says:\n{error}"
        ) from error


def _wrap(numba: Any, function: Any, wrapped: dict[Any, Any]) -> Any:
    """A copy under Numba, which calls such copies of the plain functions of its own module.

    As in NumPy, a wrong index raises, and a division by 0 does not.
    """

    def convert(other: Any) -> Any:
        is_helper = inspect.isfunction(other) and other.__globals__ is function.__globals__
        return _wrap(numba, other, wrapped) if is_helper else other

    if function not in wrapped:
        names, cells = dict(function.__globals__), function.__closure__ or ()
        own_cells = tuple(CellType(None) for _ in cells)
        copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, own_cells)
        wrapped[function] = numba.njit(copy, boundscheck=True, forceinline=True, error_model="numpy")
        names.update({name: convert(names[name]) for name in _list_names(function.__code__) if name in names})
        for own, cell in zip(own_cells, cells, strict=True):
            own.cell_contents = convert(cell.cell_contents)
    return wrapped[function]


def _list_names(code: CodeType) -> set[str]:
    """Also those in its inner functions and comprehensions."""
    return set(code.co_names).union(
        *(_list_names(own) for own in code.co_consts if isinstance(own, CodeType))
    )

"""Choose the instruction set at run time. All of them give the same trees."""

import os
from importlib import import_module
from importlib.util import find_spec

from cpython.pycapsule cimport PyCapsule_GetPointer

from fasttree._kernels.common.compiler cimport cpu_has_avx2


def available_levels():
    """The instruction sets that this build and this processor share, fastest last."""
    if cpu_has_avx2() and find_spec("fasttree._kernels.vector.avx2"):
        return ["baseline", "avx2"]
    return ["baseline"]


def use_level(level):
    global vector
    if level not in available_levels():
        raise ValueError(f"FASTTREE_SIMD must be one of {available_levels()} on this machine, got {level!r}.")
    capsule = import_module(f"fasttree._kernels.vector.{level}").capsule
    vector = (<VectorKernels*>PyCapsule_GetPointer(capsule, "fasttree vector kernels"))[0]


def default_level():
    return os.environ.get("FASTTREE_SIMD", "").strip().lower() or available_levels().pop()


use_level(default_level())

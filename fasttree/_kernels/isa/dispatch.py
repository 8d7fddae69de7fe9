"""Choose the instruction set at run time. All of them give the same trees."""

import os
from importlib import import_module
from importlib.util import find_spec

from fasttree._kernels.isa.baseline import HAS_AVX2


def available_isas() -> list[str]:
    """The instruction sets that this build and this processor share, fastest last."""
    return ["baseline", "avx2"] if HAS_AVX2 and find_spec("fasttree._kernels.isa.avx2") else ["baseline"]


def default_isa() -> str:
    return os.environ.get("FASTTREE_SIMD", "").strip().lower() or available_isas().pop()


def use_isa(isa: str) -> None:
    if isa not in available_isas():
        raise ValueError(f"FASTTREE_SIMD must be one of {available_isas()} on this machine, got {isa!r}.")
    for module in (isa, f"{isa}_masks"):
        import_module(f"fasttree._kernels.isa.{module}").install()

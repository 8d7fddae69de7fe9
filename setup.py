"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import gc
import os
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("fasttree/_kernels")
PUBLIC_HEADER = Path("fasttree/include/fasttree.h")
AVX2_MODULES = "fasttree._kernels.isa.avx2"
# No contraction and no fast-math: every instruction set must round as the others do.
# Python's own -fwrapv would keep loop counters from being widened, so it is turned off again.
GNU_FLAGS = [
    "-O3",
    "-funroll-loops",
    "-g0",
    "-fno-wrapv",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
]
# These follow pointers or call the others. Unrolling and vectorising them would only slow the build.
PLAIN_MODULES = (
    "c45",
    "capi",
    "shards",
    "prune",
    "grow.nodes",
    "grow.packer",
    "grow.records",
    "grow.scorer",
    "grow.trials",
    "predict.packing",
    "predict.shap",
    "predict.walks",
    "common.workspace",
)
PLAIN_FLAGS = ["-O2", "-fno-unroll-loops"]
# Set by ci/sanitize.py, to a value for -fsanitize. These flags come last, so their -O and -g win.
SANITIZERS = os.environ.get("FASTTREE_SANITIZERS", "")
SANITIZER_FLAGS = [f"-fsanitize={SANITIZERS}", "-O1", "-fno-unroll-loops", "-g1"] if SANITIZERS else []
# Cython makes few cycles, and at Python's default spends a third of its time looking for them.
CYTHON_GC_THRESHOLD = 1_000_000
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": bool(SANITIZERS),
    "show_performance_hints": not SANITIZERS,  # Each bounds check would get one.
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    # Python calls the kernels seldom, so their glue is kept small and quick to compile.
    "binding": False,
    "optimize.unpack_method_calls": False,
    "emit_code_comments": False,
}
MACROS: list[tuple[str, str | None]] = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    ("CYTHON_FAST_THREAD_STATE", "0"),
    ("CYTHON_USE_PYLONG_INTERNALS", "0"),
    ("CYTHON_USE_UNICODE_INTERNALS", "0"),
]


class BuildKernels(build_ext):  # type: ignore[misc]
    def build_extensions(self) -> None:
        is_gnu = self.compiler.compiler_type != "msvc"
        if not (is_gnu and sysconfig.get_platform().endswith(("x86_64", "amd64"))):
            self.extensions = [module for module in self.extensions if AVX2_MODULES not in module.name]  # type: ignore[has-type]
        if is_gnu:
            for module in self.extensions:
                vector_flags = ["-mavx2", "-mfma"] * (AVX2_MODULES in module.name)
                is_plain = module.name.removeprefix("fasttree._kernels.").startswith(PLAIN_MODULES)
                module.extra_compile_args = (
                    GNU_FLAGS + PLAIN_FLAGS * is_plain + vector_flags + SANITIZER_FLAGS
                )
                module.extra_link_args = SANITIZER_FLAGS
        self.parallel = os.cpu_count()
        super().build_extensions()


def extension(source: Path) -> Extension:
    headers = {*KERNELS.glob("common/*.h"), *source.parent.glob("*.h")}
    headers.update([PUBLIC_HEADER] * (source.parent.name == "capi"))
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix(), PUBLIC_HEADER.parent.as_posix(), np.get_include()],
        define_macros=MACROS,
        depends=[header.as_posix() for header in sorted(headers)],
    )


gc.set_threshold(CYTHON_GC_THRESHOLD)
setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(KERNELS.rglob("*.pyx"))],
        build_dir="build",
        compiler_directives=DIRECTIVES,
    ),
    cmdclass={"build_ext": BuildKernels},
)

"""The vector loops for any processor: SSE2 on x86-64, NEON on Arm, plain loops elsewhere."""

from fasttree._kernels.common.compiler cimport cpu_has_avx2

include "loops.pxi"

HAS_AVX2 = cpu_has_avx2()

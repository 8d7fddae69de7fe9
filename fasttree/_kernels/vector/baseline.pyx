"""The vector kernels for any processor: SSE2 on x86-64, NEON on Arm, plain loops elsewhere."""

include "kernels.pxi"

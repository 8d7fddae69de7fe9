"""Every loop over rows, bins or nodes. Kernels trust their callers: input is checked above them."""

from fasttree._kernels.isa.dispatch import default_isa, use_isa

use_isa(default_isa())

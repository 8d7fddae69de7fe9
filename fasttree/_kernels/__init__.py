"""Every loop over rows, bins or nodes. Kernels trust their callers: input is checked above them."""

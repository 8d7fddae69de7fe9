# Called only from other kernels, through contexts.pxd.

# Called only from other kernels, through candidates.pxd.

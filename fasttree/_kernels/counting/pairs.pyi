# Called only from other kernels, through pairs.pxd.

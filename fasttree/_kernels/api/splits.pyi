# Called only from other kernels, through splits.pxd.

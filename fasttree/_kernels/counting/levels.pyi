# Called only from other kernels, through levels.pxd.

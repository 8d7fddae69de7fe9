# Called only from other kernels, through shorts.pxd.

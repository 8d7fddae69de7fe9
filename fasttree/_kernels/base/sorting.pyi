# Called only from other kernels, through sorting.pxd.

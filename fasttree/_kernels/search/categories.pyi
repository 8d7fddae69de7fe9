# Called only from other kernels, through categories.pxd.

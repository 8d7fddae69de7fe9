# Called only from other kernels, through finder.pxd.

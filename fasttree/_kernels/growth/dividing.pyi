# Called only from other kernels, through dividing.pxd.

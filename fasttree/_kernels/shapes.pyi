# Called only from other kernels, through shapes.pxd.

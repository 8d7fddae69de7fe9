# Called only from other kernels, through choice.pxd.

# Called only from other kernels, through bands.pxd.

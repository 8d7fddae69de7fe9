# Called only from other kernels, through histogram.pxd.

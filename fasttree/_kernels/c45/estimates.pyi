# Called only from other kernels, through estimates.pxd.

# Called only from other kernels, through sampling.pxd.

# Called only from other kernels, through roster.pxd.

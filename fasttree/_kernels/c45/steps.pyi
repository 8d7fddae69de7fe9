# Called only from other kernels, through steps.pxd.

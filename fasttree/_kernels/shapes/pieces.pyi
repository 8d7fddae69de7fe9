# Called only from other kernels, through pieces.pxd.

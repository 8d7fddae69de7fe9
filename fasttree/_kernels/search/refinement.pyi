# Called only from other kernels, through refinement.pxd.

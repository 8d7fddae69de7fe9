# Called only from other kernels, through branching.pxd.

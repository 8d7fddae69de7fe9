# Called only from other kernels, through forks.pxd.

# Called only from other kernels, through tally.pxd.

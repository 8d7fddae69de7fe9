# Called only from other kernels, through histograms.pxd.

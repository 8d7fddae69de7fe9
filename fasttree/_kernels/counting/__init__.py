"""From a node's rows to exact sums and histograms."""

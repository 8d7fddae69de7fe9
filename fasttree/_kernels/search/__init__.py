"""From histograms to a node's best split."""

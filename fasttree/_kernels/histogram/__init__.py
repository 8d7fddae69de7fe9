"""Histograms. Only this folder knows how sums are laid out, counted, pooled and subtracted."""

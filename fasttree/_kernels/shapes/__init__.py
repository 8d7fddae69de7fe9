"""Intervals, equal widths, bands and a branch for each level."""

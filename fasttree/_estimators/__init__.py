"""The public estimators: parameters and input in, a fitted tree out."""

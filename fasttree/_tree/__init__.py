"""The fitted tree, and prediction from it."""

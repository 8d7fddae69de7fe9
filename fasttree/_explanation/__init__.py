"""The reasons for predictions: contributions as arrays, and paths in words."""

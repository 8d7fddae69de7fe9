"""Choosing bins, turning values into bin codes, and storing the codes."""

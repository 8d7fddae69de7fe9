"""A model as a C source file."""

"""Results, on standard output and in files."""

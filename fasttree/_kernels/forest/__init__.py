"""A forest's random draws."""

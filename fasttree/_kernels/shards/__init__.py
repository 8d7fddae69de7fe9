"""Grow one tree from rows that lie on several machines."""

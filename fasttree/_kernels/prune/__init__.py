"""Passes over a grown tree that choose what to keep."""

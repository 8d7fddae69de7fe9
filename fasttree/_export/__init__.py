"""Fitted models in forms that people and other programs read."""

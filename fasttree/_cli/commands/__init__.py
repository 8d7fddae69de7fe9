"""A module for each command, with a `run` function that takes the parsed flags."""

"""Loops over eight features at a time, compiled once per instruction set."""

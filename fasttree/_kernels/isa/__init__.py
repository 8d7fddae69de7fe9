"""The vector loops of the other folders, compiled once for each instruction set."""

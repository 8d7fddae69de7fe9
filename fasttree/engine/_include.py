"""Where compilers find the public header."""

from pathlib import Path


def get_include() -> str:
    """The folder that holds `fasttree.h`, which C and Cython extensions need among their include folders."""
    return str(Path(__file__).resolve().parents[1] / "include")

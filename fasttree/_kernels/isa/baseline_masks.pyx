"""Small subtrees for any processor."""

include "masks.pxi"

"""Where everything goes: from cards to boxes, words and ribbons, in pixels with y downwards."""

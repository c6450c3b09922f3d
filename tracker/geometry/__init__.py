"""Boxes, crops and their validation. Pixel i covers [i, i + 1), so the box (0, 0, w, h) covers a w by h image."""

"""Labeled image sequences, and the synthetic video."""

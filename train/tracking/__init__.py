"""Tracker training: recipes, pair sampling, losses and validation."""

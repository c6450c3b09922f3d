"""The trackers that a benchmark compares: siamfc models, and baselines from other projects."""

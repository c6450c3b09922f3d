"""Benchmarks of accuracy, speed, long-term tracking, annotation effort and re-identification."""

"""Training a matcher: its dataset, sampler, losses, hard-negative mining, validation and calibration."""

"""Loss detection, re-detection and identity, on real and synthetic absences. See `run.run_absence_benchmark`."""

"""Training of trackers and matchers. `run.train` is the entry point."""

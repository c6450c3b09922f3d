"""One-pass evaluation on OTB and GOT-10k. See `run.run_accuracy_benchmark`."""

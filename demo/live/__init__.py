"""`siamfc live`: tracking on a camera, a stream or a file played in real time. `run.run_live` is the entry point."""

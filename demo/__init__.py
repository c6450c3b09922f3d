"""The demonstrations: `siamfc demo` and `siamfc live`."""

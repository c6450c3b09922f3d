"""Process-level services: the console, signals, threads, worker processes and optional dependencies."""

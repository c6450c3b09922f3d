"""Throughput, latency, memory and start-up time, on real footage or on rendered video. See `run`."""

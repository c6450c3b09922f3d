"""The re-identification benchmarks. `patches` and `dcl` train their own networks, so they require PyTorch."""

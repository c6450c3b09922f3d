"""The PyTorch definitions of the trackers and matchers. On a CPU, inference runs their exported graphs instead."""

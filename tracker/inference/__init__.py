"""Loads models and runs their graphs: in ONNX Runtime on a CPU, and in PyTorch on CUDA."""

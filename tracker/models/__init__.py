"""What a model is, without PyTorch: its settings, its architecture and its weights file."""

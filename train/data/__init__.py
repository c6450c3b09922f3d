"""Dataset readers and image augmentation, for trackers and matchers."""

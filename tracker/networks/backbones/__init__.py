"""Backbones, which map images to feature maps. Trackers and matchers share them."""

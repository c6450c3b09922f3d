"""Pseudo-labels for unlabeled video: detectors provide the boxes, and the tracker associates them into tracks."""

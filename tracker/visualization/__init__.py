"""Drawing on frames, and OpenCV windows."""

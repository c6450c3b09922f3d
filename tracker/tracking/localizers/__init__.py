"""The architecture-specific step of the tracking loop: from a search region to a candidate box and score."""

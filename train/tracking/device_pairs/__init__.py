"""The device sampler: decodes the training images once, and renders whole batches of pairs on the training device."""

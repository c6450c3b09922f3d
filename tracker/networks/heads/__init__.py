"""Verification heads. Each maps two embeddings, along the last axis, to the logit that they match."""

"""Tensor operations, and the tuned path through them."""

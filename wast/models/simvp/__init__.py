"""The simvp models."""

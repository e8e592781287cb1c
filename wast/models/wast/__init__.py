"""The wast models."""

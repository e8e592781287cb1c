"""The explorer: layout and callbacks. Its numbers come from `wast.analysis`."""

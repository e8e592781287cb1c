"""The benchmark: networks against stock layers, and features through each interface."""

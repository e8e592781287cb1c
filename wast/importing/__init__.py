"""Turn weights saved by OpenSTL, or by the WaST authors' code, into checkpoints."""

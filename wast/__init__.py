"""Forecast the next frames of a sequence in wavelet space, and look inside the forecast."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi and resolve on first use, so that reading a file or
# printing --help does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

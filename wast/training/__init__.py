"""Train, fine-tune and evaluate forecasters."""

import lazy_loader

# The names in __init__.pyi resolve on first use, so that checking a recipe does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""From a MetaTrader export to an honest verdict on a neural trading model."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that a program
# that only runs a saved model never pays for the rest.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Neural networks that train on the CPU or on an OpenCL device."""

import lazy_loader

# The names are listed in __init__.pyi, so that running a network never imports its training.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

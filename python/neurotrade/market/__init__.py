"""Price bars: reading them, their indicators, symbols and synthetic markets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["indicators", "synthetic"])

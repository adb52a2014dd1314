"""How taxa depend on each other, which distribution describes them, and how far to trust it.

Names load on first use, so a command pays only for the part of the library that it runs.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

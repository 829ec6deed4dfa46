"""What a column is, and whose values may be shown: decided once for rows, metrics, files and monitors.

The names are listed in ``__init__.pyi`` and load on first use, because some need Arrow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

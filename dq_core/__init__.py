"""The engines: row anomalies, metric history, and their stores.

The public names are listed in ``__init__.pyi`` and load on first use, because Dagster imports a
user's module again in every step.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

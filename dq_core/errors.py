"""What can go wrong. Every message says what was found and what to do about it."""

import importlib
from types import ModuleType


class DQError(Exception):
    """The base of every error that this library raises on purpose."""


class ConfigError(DQError, ValueError):
    """An option or a rule is not valid."""


class DataError(DQError, ValueError):
    """The data cannot be used as it is."""


class NotEnoughDataError(DataError):
    """There are too few rows to learn from."""


class LimitError(DataError):
    """The input is past a stated limit."""


class TableNotFoundError(DataError):
    """The database has no such table."""


class DatabaseError(DQError):
    """A database cannot be reached, or did not answer in time."""


class StoreError(DQError):
    """A store cannot be read or written."""


class ReadOnlyError(StoreError):
    """The caller may read a monitor but not change it."""


class ModelNotFoundError(StoreError):
    """The registry has no such model, version or alias."""


class ModelFormatError(StoreError):
    """A stored model is damaged, or was written by a newer release."""


class MissingExtraError(DQError, ImportError):
    """An optional dependency is not installed."""


class SmallSampleWarning(UserWarning):
    """There are enough rows to train on, but too few to trust the result."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'In the dagster-dq checkout, run: pip install ".[{extra}]"'
        ) from error

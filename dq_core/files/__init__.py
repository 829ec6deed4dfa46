"""Users' files: Parquet, Delta, CSV and JSON Lines in, and the same rows with their scores out."""

from .options import ReadOptions
from .reading import read
from .source import Source
from .writing import check_output, write

__all__ = ["ReadOptions", "Source", "check_output", "read", "write"]

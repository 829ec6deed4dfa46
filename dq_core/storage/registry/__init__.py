"""Versions of row models. A Delta table says which is in use, and MLflow is kept in step with it."""

from .models import ModelRegistry
from .versions import ModelVersion

__all__ = ["ModelRegistry", "ModelVersion"]

"""Versions of row models: MLflow says which is the champion, and a Delta table mirrors it."""

from .models import ModelRegistry
from .versions import ModelVersion

__all__ = ["ModelRegistry", "ModelVersion"]

"""Spark frames: classic or Connect, batch or streaming."""

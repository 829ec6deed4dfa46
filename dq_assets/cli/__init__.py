"""The ``dq`` command. Its modules import the engines only when a command runs, to keep ``--help`` quick."""

from .app import main

__all__ = ["main"]

"""A reproducible lab notebook for Linux HTTP performance.

The public interface is `load`, `LabError` and what the notebooks import (docs/python.md).
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rpslab.errors import LabError

if TYPE_CHECKING:
    from rpslab.analysis.tables import load
    from rpslab.chapters.chapter import Chapter

__all__ = ["Chapter", "LabError", "load"]

# On demand, so that reading stored runs never imports the code that touches machines.
_HOMES = {"Chapter": "rpslab.chapters.chapter", "load": "rpslab.analysis.tables"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rpslab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

"""Neural machine translation from scratch, with every gradient derived by hand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt import layers, models
    from scratchnmt.checking.gradcheck import check_gradients
    from scratchnmt.evaluation.plots import plot
    from scratchnmt.loaded import load
    from scratchnmt.training.api import train

__version__ = "0.2.0"
__all__ = ["UserError", "check_gradients", "layers", "load", "models", "plot", "train"]

_HOMES = {
    "load": "loaded",
    "train": "training.api",
    "plot": "evaluation.plots",
    "check_gradients": "checking.gradcheck",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `scratchnmt --help` does not wait for NumPy."""
    if name in ("layers", "models"):
        return import_module(f"scratchnmt.{name}")
    if name in _HOMES:
        return getattr(import_module(f"scratchnmt.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'scratchnmt' has no attribute {name!r}")

"""A released import path. The code is in `scratchnmt.evaluation.metrics`."""

from scratchnmt.evaluation.metrics import bleu

__all__ = ["bleu"]

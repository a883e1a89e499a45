"""Moved. Derivation: derivations/30-feedforward.md."""

from scratchnmt.layers.feedforward import FeedForward

__all__ = ["FeedForward"]

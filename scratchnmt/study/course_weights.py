"""A released import path. The code is in `scratchnmt.course.weights`."""

from scratchnmt.course.weights import oracle

__all__ = ["oracle"]

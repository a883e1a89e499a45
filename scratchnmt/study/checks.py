"""The code is in `scratchnmt.checking.checks`."""

from scratchnmt.checking.checks import *  # noqa: F403

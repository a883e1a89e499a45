"""The code is in `scratchnmt.backend.sources`."""

from scratchnmt.backend.sources import *  # noqa: F403

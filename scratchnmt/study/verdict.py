"""The code is in `scratchnmt.checking.verdict`."""

from scratchnmt.checking.verdict import Verdict

__all__ = ["Verdict"]

"""The code is in `scratchnmt.checking.gradcheck`."""

from scratchnmt.checking.gradcheck import STEP, TOLERANCE, Probe, check_gradients

__all__ = ["STEP", "TOLERANCE", "Probe", "check_gradients"]

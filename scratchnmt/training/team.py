"""The former names of `training.parallel`."""

from scratchnmt.training.parallel import THREAD_SETTINGS
from scratchnmt.training.parallel import ProcessGroup as Team

__all__ = ["THREAD_SETTINGS", "Team"]

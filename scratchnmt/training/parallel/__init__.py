"""Training in several processes: MPI between CPUs, and NCCL between GPUs."""

from scratchnmt.training.parallel.group import THREAD_SETTINGS, ProcessGroup
from scratchnmt.training.parallel.launch import join_group

__all__ = ["THREAD_SETTINGS", "ProcessGroup", "join_group"]

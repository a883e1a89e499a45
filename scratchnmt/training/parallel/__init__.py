"""Training in several processes: MPI between CPUs, and NCCL between GPUs."""

from scratchnmt.training.parallel.group import ProcessGroup
from scratchnmt.training.parallel.launch import join_group

__all__ = ["ProcessGroup", "join_group"]

"""Finding out whether a launcher such as `mpiexec` started this process, and joining the others."""

import os
from functools import cache

from scratchnmt.errors import UserError, quoted, summary
from scratchnmt.training.parallel.group import ProcessGroup

INSTALL_MPI = (
    f"In the scratchnmt folder, run: pip install {quoted('.[mpi]')} (and pip install mpich, if "
    "this machine has no MPI library)."
)


def launched_size() -> int:
    """How many processes an MPI launcher says that it started. Without one, 1."""
    names = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]  # Open MPI; MPICH, Intel MPI and srun --mpi=pmi2
    if "PMIX_RANK" in os.environ:  # srun --mpi=pmix
        names.append("SLURM_STEP_NUM_TASKS")
    return next((int(os.environ[name]) for name in names if name in os.environ), 1)


@cache
def join_group() -> ProcessGroup:
    """The group that this process was launched into. A process on its own never imports MPI."""
    size = launched_size()
    if size == 1:
        return ProcessGroup()
    try:
        from scratchnmt.training.parallel.mpi import MpiGroup
    except (ImportError, RuntimeError) as error:  # mpi4py raises the second if it finds no library
        raise UserError(
            f"Training in {size} processes needs MPI ({summary(error)}). {INSTALL_MPI}"
        ) from error
    group = MpiGroup()
    if group.size != size:
        raise UserError(
            f"The launcher started {size} processes, but MPI sees {group.size}. Use the mpiexec of "
            "the MPI library that `scratchnmt doctor` names."
        )
    return group

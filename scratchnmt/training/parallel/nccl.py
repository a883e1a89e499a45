"""Summing gradients between GPUs with NVIDIA's NCCL, without a copy to the host."""

import warnings
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.training.parallel.group import ProcessGroup

INSTALL_NCCL = "Run: pip install nvidia-nccl-cu12 (nvidia-nccl-cu13 with the gpu13 extra)."


def load_nccl() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # CuPy's own advice takes eight lines in every process
        from cupy.cuda import nccl
    if not nccl.available:
        raise UserError(f"Training on several GPUs needs NCCL. {INSTALL_NCCL}")
    return nccl


class Nccl:
    """Joins the active GPU of each rank of a group."""

    def __init__(self, group: ProcessGroup) -> None:
        from cupy import cuda

        self.cuda, self.nccl = cuda, load_nccl()
        meeting_point = group.lead(self.nccl.get_unique_id)
        self.communicator = self.nccl.NcclCommunicator(group.size, meeting_point, group.rank)

    def sum(self, grads: Any) -> None:
        """Queue the sum of a float32 buffer after the backward pass. The host does not wait."""
        address, stream = grads.data.ptr, self.cuda.get_current_stream().ptr
        self.communicator.allReduce(  # (21.3)
            address, address, grads.size, self.nccl.NCCL_FLOAT32, self.nccl.NCCL_SUM, stream
        )

"""What a run must remember to go on exactly where it stopped.

Random numbers need no saving: each is a function of the seed and of a counter that is here.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from scratchnmt.backend import Array
from scratchnmt.storage.files import damaged, read_tensors, write_tensors
from scratchnmt.training.loss_scale import LossScale
from scratchnmt.training.optimizers import Optimizer


@dataclass
class Window:
    """Sums since the last training row of metrics.jsonl."""

    steps: int = 0
    tokens: int = 0
    loss: float = 0.0
    norm: float = 0.0
    skipped: int = 0
    overflows: int = 0
    began: float = 0.0  # in seconds of the run


@dataclass
class Progress:
    step: int = 0
    updates: int = 0  # Adam's own count, which goes back with the weights on a plateau
    epoch: int = 0
    batch: int = 0  # the next one of this epoch
    seconds: float = 0.0
    tokens: int = 0
    validated_step: int = 0
    validated_tenths: int = 0  # of the budget
    best_step: int = 0
    best: dict[str, float] = field(default_factory=dict)  # the dev scores at `best_step`
    failures: int = 0  # validations that did not improve, under the plateau schedule
    stale: int = 0  # validations in a row that brought no gain
    metrics_bytes: int = 0  # rows beyond this were written after the save, and will be again
    window: Window = field(default_factory=Window)
    recipe: dict[str, Any] = field(default_factory=dict)  # what may not change within a run


def buffers(optimizer: Optimizer) -> dict[str, Array]:
    named = {"weights": optimizer.weights.values}
    named |= {f"moment{index + 1}": moment for index, moment in enumerate(optimizer.moments)}
    return named if optimizer.average is None else named | {"average": optimizer.average}


def tensors(optimizer: Optimizer, flat: dict[str, Array]) -> dict[str, Array]:
    """Views of the flat buffers under names such as `moment1/decoder.weight_ih`."""
    return {
        f"{kind}/{name}": view
        for kind, buffer in flat.items()
        for name, view in optimizer.weights.split(buffer).items()
    }


def write_state(
    path: Path, optimizer: Optimizer, progress: Progress, scale: LossScale | None = None
) -> None:
    to_host = optimizer.weights.device.to_host
    flat = {kind: to_host(buffer) for kind, buffer in buffers(optimizer).items()}
    notes = asdict(progress)
    if scale and (saved := scale.save()):
        notes["loss_scale"] = saved
    write_tensors(path, tensors(optimizer, flat), notes)


def read_state(path: Path, optimizer: Optimizer, scale: LossScale | None = None) -> Progress:
    """Restore the optimiser, its weights and the loss scale. Return the saved progress."""
    device, views = optimizer.weights.device, tensors(optimizer, buffers(optimizer))
    saved, notes = read_tensors(path, {name: view.shape for name, view in views.items()})
    if notes is None:
        raise damaged(path, "it does not say how far the run had come")
    for name, view in views.items():
        view[...] = device.from_host(saved.pop(name))
    saved_scale = notes.pop("loss_scale", None)
    if scale:
        scale.restore(saved_scale)
    values: dict[str, Any] = notes | {"window": Window(**notes["window"])}
    return Progress(**values)

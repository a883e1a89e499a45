"""What `speed.py` times. Calling a contestant runs one round and waits for the device to finish.

Each trainer makes whole steps from batches on the host: forward with dropout, backward, clipping
and Adam with weight decay. It returns the round's summed loss.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch_models import tensors
from torch_twins import twin
from workloads import Workload, target_tokens

from scratchnmt.backend import Device, make_key
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, build_model
from scratchnmt.text.batches import Batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.step import Step

RATE = 1e-4  # low enough for all trainers to follow one path, whatever their dropout masks
REHEARSALS = 3  # ordinary steps before PyTorch captures one, as its manual advises
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Ours:
    def __init__(self, work: Workload, device: Device) -> None:
        options, self.device = work.options, device
        self.batches, self.steps = [(b, 1 / target_tokens(b)) for b in work.bucketed], 0
        with device.active():
            self.model = build_model(work.config)
            self.weights = Weights(self.model)
            self.weights.initialise(options.seed, options.init_range)
            self.loss = Loss(self.model, options.label_smoothing)
            self.step = Step(self.loss, Adam(self.weights, options.clip_norm, options.weight_decay))

    def exact_loss(self) -> float:
        """Of the first batch, without dropout."""
        with self.device.active():
            batch = Batch(*map(self.device.from_host, self.batches[0][0]))
            return float(self.loss.forward(batch, None)[0].sum(dtype=np.float64))

    def __call__(self) -> float:
        with self.device.active():
            self.step.clear_tally()
            for batch, scale in self.batches:
                self.steps += 1
                self.step.gradient(batch, make_key(1, self.steps), scale)
                self.step.update(self.steps, RATE)
            return self.step.tally().loss


@contextmanager
def without_subnormals() -> Iterator[None]:
    """Subnormal numbers are slow on a CPU. We avoid them by hand; PyTorch has a switch.

    It acts on this thread and on threads started under it, so PyTorch must start its own here.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Eager:
    """PyTorch's ordinary loop. `half` is a 16-bit precision for autocast."""

    capturable = False

    @without_subnormals()
    def __init__(self, work: Workload, ours: Ours, half: str | None = None) -> None:
        self.batches = [(batch, 1 / target_tokens(batch)) for batch in work.batches]
        self.options, self.half = work.options, half
        self.device = "cuda" if ours.device.name == "gpu" else "cpu"
        self.model = twin(ours.model).to(self.device)
        self.parameters = list(self.model.parameters())
        self.optimizer = torch.optim.AdamW(
            self.parameters,
            RATE,
            weight_decay=self.options.weight_decay,
            fused=True,
            capturable=self.capturable,
        )
        self.scaler = torch.amp.GradScaler(self.device, enabled=half == "fp16")
        self.total = torch.zeros((), device=self.device)

    def loss(self, source: Tensor, lengths: Tensor | None, target: Tensor) -> Tensor:
        # Leaving the block drops autocast's copies of the weights, so a graph casts them anew.
        with torch.autocast(self.device, HALVES.get(self.half), enabled=bool(self.half)):
            return self.model(source, lengths, target, self.options.label_smoothing).sum()

    @without_subnormals()
    @torch.no_grad()
    def exact_loss(self) -> float:
        self.model.eval()
        return self.loss(*tensors(self.batches[0][0], self.device)).item()

    def update(self, source: Tensor, lengths: Tensor | None, target: Tensor, scale: float) -> None:
        self.optimizer.zero_grad()
        loss = self.loss(source, lengths, target)
        self.scaler.scale(loss * scale).backward()
        self.scaler.unscale_(self.optimizer)
        limit = self.options.clip_norm or math.inf
        torch.nn.utils.clip_grad_norm_(self.parameters, limit, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.total += loss.detach()

    def step(self, batch: Batch, scale: float) -> None:
        self.update(*tensors(batch, self.device), scale)

    @without_subnormals()
    def __call__(self) -> float:
        self.model.train()
        self.total.zero_()
        for batch, scale in self.batches:
            self.step(batch, scale)
        return self.total.item()


class Compiled(Eager):
    """The same loop, with the parts of the model that `torch.compile` can take."""

    def __init__(self, work: Workload, ours: Ours) -> None:
        super().__init__(work, ours)
        torch.compiler.reset()  # or code for an earlier workload counts towards its limits
        self.model.compile_parts(dynamic=work.padding is not None)

    def exact_loss(self) -> float:
        with torch.compiler.set_stance("force_eager"):  # the training losses check what it compiles
            return super().exact_loss()


class Captured(Eager):
    """PyTorch's whole step as one CUDA graph. The batches have one shape and no padding."""

    capturable = True

    def __init__(self, work: Workload, ours: Ours, half: str | None = None) -> None:
        super().__init__(work, ours, half)
        self.source, _, self.target = tensors(work.batches[0], self.device)
        self.graph, self.stream, self.steps = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0

    def step(self, batch: Batch, scale: float) -> None:
        source, _, target = tensors(batch)
        self.source.copy_(source, non_blocking=True)
        self.target.copy_(target, non_blocking=True)
        if self.steps < REHEARSALS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.update(self.source, None, self.target, scale)
            torch.cuda.current_stream().wait_stream(self.stream)
        else:
            if self.steps == REHEARSALS:  # capturing runs nothing, so this step is replayed too
                self.optimizer.zero_grad()
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self.update(self.source, None, self.target, scale)
            self.graph.replay()
        self.steps += 1
